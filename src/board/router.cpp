#include "board/router.h"

#include <algorithm>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>

#include "board/assets.h"
#include "board/routes.h"
#include "net/waiting.h"

namespace garth::board {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostPagesOfOne = 100;
constexpr std::int64_t kMostBytesOfOne = std::int64_t{256} << 20;

Response do_nothing(const Call& /*call*/) {
  return {};
}

json::value parse_body(const Request& request, json::monotonic_resource& memory) {
  if (request.head.method != "POST" || request.body.empty()) return {};
  boost::system::error_code error;
  json::parse_options options;
  options.max_depth = 128;
  json::value body = json::parse(request.body, error, &memory, options);
  // A sender in JavaScript may cut a character in two.
  return error ? net::parse_loose_json(inert_json(request.body), &memory) : std::move(body);
}

// In pieces that fit in a notification.
void tell_others(Sql& sql, std::string_view news) {
  constexpr std::size_t kLongest = 7000;
  while (!news.empty()) {
    const std::size_t end = news.size() <= kLongest ? news.size() : news.rfind('\n', kLongest);
    sql.tell_others(news.substr(0, end));
    news.remove_prefix(std::min(end + 1, news.size()));
  }
}

// Counts something for as long as it lives.
class Counted {
 public:
  explicit Counted(std::int64_t& count, std::int64_t amount = 1) : count_(count += amount), amount_(amount) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { count_ -= amount_; }

 private:
  std::int64_t& count_;
  std::int64_t amount_;
};

}  // namespace

net::Task<> Router::serve(Exchange& exchange) {
  Response response;
  try {
    response = co_await respond(exchange);
  } catch (const Refusal& refusal) {
    response = refusal.response();
  } catch (const std::exception& error) {
    setup_.log(error.what());
    response = Refusal(503, "unavailable", "The board can't use its database. Its log says why.").response();
  }
  if (exchange.has_answered()) co_return;
  ++answers_[response.status];
  if (setup_.settings.is_secure()) response.fields.set("Strict-Transport-Security", "max-age=31536000");
  auto answering = exchange.answer(std::move(response));
  co_await std::move(answering);
}

net::Task<Response> Router::respond(Exchange& exchange) {
  Request& request = exchange.request;
  if (setup_.is_behind_proxy) request.address = address_beyond_proxy(request);
  const Route* route = find_route(request.head.method, request.head.path());
  if (route == nullptr) {
    doorkeeper_.require_our_host(request);
    // A passkey is for a name, and so never for 127.0.0.1.
    const std::string& origin = setup_.settings.origin;
    if (request.head.path() == "/" && !setup_.is_behind_proxy && !setup_.settings.is_secure() &&
        fmt::format("http://{}", request.head.fields.get("host")) != origin) {
      Response moved{.status = 302};
      moved.fields.set("Location", origin + "/");
      co_return moved;
    }
    co_return asset_for(request);
  }
  doorkeeper_.admit(request, *route);
  Token who;
  std::optional<Counted> share;
  // So that neither a stranger nor one account can use up the room for large bodies, or the writer's time.
  if (const std::size_t size = exchange.body_size(route->most_bytes);
      size > Exchange::kSmallBody || (!route->kind().empty() && doorkeeper_.is_suspect(request, *route))) {
    const Route checking{.caller = route->caller, .intent = Intent::kRead, .handle = do_nothing};
    co_await call(checking, request, who);
    std::int64_t& held = bytes_held_[who.account];
    share.emplace(held, static_cast<std::int64_t>(size));
    require(held <= kMostBytesOfOne, 429, "rate_limited", "Too much is being uploaded at once. Try again.");
  }
  co_await exchange.read_body(route->most_bytes);
  if (route->manner == Manner::kPoll) co_return co_await poll(exchange, *route);
  Response response = co_await call(*route, request, who);
  if (route->manner == Manner::kLive) co_await stream_news(exchange, *route, who);
  if (route->manner == Manner::kMetrics)
    response = {.status = 200, .body = metrics(), .type = "text/plain; version=0.0.4"};
  co_return response;
}

net::Task<Response> Router::call(const Route& route, const Request& request, Token& who) {
  json::monotonic_resource memory;
  // Here, since the one writer's time is what limits the board.
  const json::value body = parse_body(request, memory);
  const std::string_view path = request.head.path();
  Aftermath after;
  Response response;
  const Pool::Work work = [&](Sql& sql) {
    after = {};
    if (!route.kind().empty()) {
      auto token = look_up(sql, route.secret_in(request, setup_.settings), route.kind());
      if (!token)
        throw Refusal(401, "unauthorized",
                      route.caller == Caller::kBrowser ? "Sign in first."
                                                       : "That token is not for this, or has been revoked.");
      who = std::move(*token);
    }
    response = route.handle({.sql = sql,
                             .settings = setup_.settings,
                             .request = request,
                             .tail = path.substr(std::min(path.size(), route.path.size())),
                             .body = body,
                             .who = who,
                             .after = after});
    tell_others(sql, after.news);
  };
  try {
    co_await setup_.pool.run(route.intent, work);
  } catch (const Refusal&) {
    if (who.id.empty() && (!route.kind().empty() || route.caller == Caller::kPairing))
      doorkeeper_.note_failure(request, route);
    throw;
  }
  doorkeeper_.note_success(request, route);
  if (!after.news.empty()) setup_.hub.publish(after.news);
  for (Alert& alert : after.alerts) setup_.notifier.notify(std::move(alert));
  events_ += after.events;
  co_return response;
}

net::Task<Response> Router::poll(Exchange& exchange, const Route& route) {
  const Request& request = exchange.request;
  const std::string machine = request.query("machine");
  const auto end = net::Clock::now() + std::chrono::seconds(std::clamp<std::int64_t>(
                                           parse_number<std::int64_t>(request.query("wait")).value_or(0), 0,
                                           kLongestWaitSeconds));
  require(machine.starts_with("m_"), 400, "malformed", "Name the machine.");
  // Before the first look, or a command that came between would wait for the next poll.
  Hub::Subscription news(setup_.hub, machine);
  const Counted counted(polls_);
  Token who;
  Response response = co_await call(route, request, who);
  require(who.subject == machine, 401, "unauthorized", "That token is another machine's.");
  if (response.status != 204) co_return response;
  const Route noting{.caller = Caller::kMachine, .intent = Intent::kWrite, .handle = note_poll};
  co_await call(noting, request, who);
  while (response.status == 204 && net::Clock::now() < end) {
    if (!news.has_news()) co_await net::await_signal(executor_, news.changed, end - net::Clock::now());
    if (!news.has_news()) continue;
    news.items.clear();
    news.has_missed = false;
    response = co_await call(route, request, who);
  }
  co_return response;
}

net::Task<> Router::stream_news(Exchange& exchange, const Route& route, Token& who) {
  require(setup_.hub.count(who.account) < kMostPagesOfOne, 429, "rate_limited",
          "Too many pages are open. Close some.");
  Hub::Subscription news(setup_.hub, who.account);
  const Counted counted(pages_);
  exchange.begin_stream("text/event-stream");
  news.has_missed = true;
  while (!exchange.has_client_left()) {
    std::string text = ":\n\n";
    if (news.has_news()) {
      json::object told{{"machines", news.items.erase(std::string(Hub::kMachines)) > 0 || news.has_missed}};
      told["sessions"] =
          news.has_missed ? json::value() : json::value(json::array(news.items.begin(), news.items.end()));
      text = fmt::format("data: {}\n\n", json::serialize(told));
      news.items.clear();
      news.has_missed = false;
    }
    // After the news is taken, so that none from after a revocation is sent.
    co_await call(route, exchange.request, who);
    auto sending = exchange.send(std::move(text));
    const bool is_sent = co_await std::move(sending);
    if (!is_sent) break;
    if (!news.has_news()) co_await net::await_signal(executor_, news.changed, 15s);
  }
}

std::string Router::metrics() const {
  std::string text = "# TYPE garth_board_responses_total counter\n";
  for (const auto& [status, count] : answers_)
    text += fmt::format("garth_board_responses_total{{status=\"{}\"}} {}\n", status, count);
  for (const auto& [name, value] : {std::pair<std::string_view, std::int64_t>{"events_total", events_},
                                    {"notifications_total", setup_.notifier.sent()},
                                    {"notification_failures_total", setup_.notifier.failed()},
                                    {"connections", setup_.connections()},
                                    {"polls", polls_},
                                    {"pages", pages_}})
    text += fmt::format("# TYPE garth_board_{0} {1}\ngarth_board_{0} {2}\n", name,
                        name.ends_with("_total") ? "counter" : "gauge", value);
  return text;
}

}  // namespace garth::board
