#include "board/route_table.h"

#include <algorithm>

#include "board/routes.h"

namespace garth::board {
namespace {

Response check_health(const Call& call) {
  call.sql.rows("SELECT version FROM format");
  return reply(200, json::object{{"status", "ok"}});
}

Response let_in(const Call& /*call*/) {
  return {};
}

Response let_owner_in(const Call& call) {
  require(call.who.subject.empty() && is_owner(call.sql, call.who.account), 403, "not_owner",
          "Metrics need a token that the board's owner made on its page.");
  return {};
}

std::vector<Route> make_routes() {
  using enum Caller;
  using enum Intent;
  const auto page = [](std::string_view path) { return fmt::format("/api/board{}", path); };
  const auto wire = [](std::string_view path) { return fmt::format("{}{}", kWirePath, path); };
  constexpr std::size_t kLargestFile = std::size_t{25} << 20;
  return {
      {"POST", wire("/events"), kSink, kWrite, take_events, kMostBatchBytes},
      {"GET", wire("/control"), kMachine, kRead, hand_out_commands, 0, Manner::kPoll},
      {"POST", wire("/control/ack"), kMachine, kWrite, take_acks, 4 * kMostBatchBytes},
      {"POST", wire("/control/hello"), kMachine, kWrite, take_hello, kMostBatchBytes},
      {"POST", wire("/control/off"), kMachine, kWrite, leave},
      {"GET", wire("/control/files/"), kMachine, kRead, give_file},
      {"POST", wire("/control/pair"), kPairing, kWrite, begin_pairing},
      {"GET", wire("/control/pair"), kPairing, kWrite, report_pairing},
      {"GET", "/.well-known/sessionpipe", kAnyone, kRead, discover},
      {"GET", "/healthz", kAnyone, kRead, check_health, 0, Manner::kOnce, true},
      {"GET", "/metrics", kSink, kRead, let_owner_in, 0, Manner::kMetrics, true},

      {"GET", page("/me"), kAnyone, kRead, show_me},
      {"POST", page("/invitation"), kStranger, kRead, show_invitation},
      {"POST", page("/enrol"), kStranger, kWrite, enrol},
      {"POST", page("/challenge"), kStranger, kWrite, give_challenge},
      {"POST", page("/signin"), kStranger, kWrite, sign_in},
      {"POST", page("/signout"), kBrowser, kWrite, sign_out},
      {"GET", page("/live"), kBrowser, kRead, let_in, 0, Manner::kLive},
      {"GET", page("/sessions"), kBrowser, kRead, list_sessions},
      {"GET", page("/session"), kBrowser, kRead, show_session},
      {"POST", page("/forget"), kBrowser, kWrite, forget_session},
      {"POST", page("/commands"), kBrowser, kWrite, queue_command, kMostBatchBytes},
      {"PUT", page("/files/"), kBrowser, kWrite, take_file, kLargestFile},
      {"GET", page("/machines"), kBrowser, kRead, list_machines},
      {"DELETE", page("/machines/"), kBrowser, kWrite, remove_machine},
      {"GET", page("/pairing"), kBrowser, kWrite, show_pairing},
      {"POST", page("/pairing"), kBrowser, kWrite, approve_pairing},
      {"GET", page("/keys"), kBrowser, kRead, list_keys},
      {"POST", page("/keys"), kBrowser, kWrite, add_key},
      {"DELETE", page("/keys/"), kBrowser, kWrite, remove_key},
      {"POST", page("/invitations"), kBrowser, kWrite, invite},
      {"GET", page("/tokens"), kBrowser, kRead, list_tokens},
      {"POST", page("/tokens"), kBrowser, kWrite, add_token},
      {"DELETE", page("/tokens/"), kBrowser, kWrite, remove_token},
      {"GET", page("/notifications"), kBrowser, kRead, list_targets},
      {"POST", page("/notifications"), kBrowser, kWrite, add_target},
      {"POST", page("/notifications/test"), kBrowser, kRead, test_targets},
      {"DELETE", page("/notifications/"), kBrowser, kWrite, remove_target},
  };
}

}  // namespace

std::string_view Route::kind() const {
  if (caller == Caller::kBrowser) return token::kBrowser;
  if (caller == Caller::kSink) return token::kSink;
  return caller == Caller::kMachine ? token::kMachine : "";
}

std::string_view Route::secret_in(const Request& request, const Settings& settings) const {
  return caller == Caller::kBrowser ? request.cookie(settings.cookie_name()) : request.bearer();
}

const Route* find_route(std::string_view method, std::string_view path) {
  static const std::vector<Route> kRoutes = make_routes();
  const auto found = std::ranges::find_if(kRoutes, [&](const Route& route) {
    // Any other GET may hand something over, which a HEAD would lose.
    return route.method == (method == "HEAD" && route.caller == Caller::kAnyone ? "GET" : method) &&
           (route.path.ends_with('/')
                ? path.starts_with(route.path) && is_word(path.substr(route.path.size()), "-_")
                : path == route.path);
  });
  return found == kRoutes.end() ? nullptr : &*found;
}

}  // namespace garth::board
