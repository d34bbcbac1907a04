#include "board/router.h"

#include <algorithm>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>

#include "board/route_table.h"
#include "board/routes.h"
#include "net/address.h"
#include "net/waiting.h"
#include "page.h"

namespace garth::board {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostPagesOfOne = 100;

// For a route that takes more, the caller is checked before the body is read.
constexpr std::size_t kLargeBody = std::size_t{2} << 20;

std::string_view secret_in(const Request& request, const Route& route, const Settings& settings) {
  return route.caller == Caller::kBrowser ? request.cookie(settings.cookie_name()) : request.bearer();
}

bool is_ours(std::string_view host, const Settings& settings) {
  const std::string origin = fmt::format("{}://{}", settings.is_secure() ? "https" : "http", host);
  if (origin == settings.origin) return true;
  const auto url = config::WebUrl::parse(origin);
  return url && url->target == "/" && (url->is_local() || url->origin() == settings.origin);
}

// One subscriber to a network has all of its /64.
std::string network_of(const std::string& address) {
  const auto parsed = net::Address::parse(address);
  sockaddr_storage bytes{};
  if (!parsed || parsed->is_v4() || parsed->to_socket_address(0, bytes) == 0) return address;
  return {reinterpret_cast<const char*>(&reinterpret_cast<const sockaddr_in6&>(bytes).sin6_addr), 8};
}

json::value parse_body(const Request& request, json::monotonic_resource& memory) {
  if (request.head.method != "POST") return {};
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
  explicit Counted(std::int64_t& count) : count_(++count) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  std::int64_t& count_;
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

void Router::check_source(Request& request, const Route* route) {
  const Settings& settings = setup_.settings;
  const net::Fields& fields = request.head.fields;
  // Another name could be an attacker's, made to point here. A load balancer asks by address.
  require(request.head.path() == "/healthz" || is_ours(fields.get("host"), settings), 421, "wrong_host",
          fmt::format("This board is {}. To serve another name, start it with --url.", settings.origin));
  if (const auto peer = net::Address::parse(request.address);
      setup_.is_behind_proxy && peer && !peer->is_public()) {
    for (const net::Field& field : fields) {
      const std::string last(field.is("x-forwarded-for") ? trimmed(split(field.value, ',').back()) : "");
      if (net::Address::parse(last)) request.address = last;
    }
  }
  if (route == nullptr) return;
  if (route->caller == Caller::kBrowser || route->caller == Caller::kStranger) {
    const std::string_view site = fields.get("sec-fetch-site");
    const bool is_own =
        fields.count("origin") > 0 ? fields.get("origin") == settings.origin : request.head.method == "GET";
    require(is_own && (site.empty() || site == "same-origin"), 403, "wrong_origin",
            fmt::format("Open the board as {}.", settings.origin));
  }
  bool is_allowed = true;
  if (route->caller == Caller::kStranger || (route->handle == begin_pairing && request.bearer().empty())) {
    is_allowed = for_strangers_.allows(network_of(request.address));
  } else {
    const std::string_view secret = secret_in(request, *route, settings);
    is_allowed = (route->caller == Caller::kBrowser ? for_browsers_ : for_senders_)
                     .allows(secret.empty() ? network_of(request.address) : fingerprint(secret));
  }
  require(is_allowed, 429, "rate_limited", "Too many requests. Wait a moment.");
}

net::Task<Response> Router::respond(Exchange& exchange) {
  Request& request = exchange.request;
  const Route* route =
      find_route(request.head.method == "HEAD" ? "GET" : request.head.method, request.head.path());
  if (request.head.method == "GET") co_await exchange.read_body(0);
  check_source(request, route);
  if (route == nullptr) co_return page_for(request);
  if (route->handle == hand_out_commands) co_return co_await poll(exchange, *route);
  if (route->path.ends_with("/live")) {
    co_await stream_news(exchange, *route);
    co_return Response();
  }
  Token who;
  if (route->most_bytes > kLargeBody) co_await call(*find_route("GET", "/api/board/live"), request, who);
  if (request.head.method != "GET") co_await exchange.read_body(route->most_bytes);
  Response response = co_await call(*route, request, who);
  if (route->path == "/metrics")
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
      auto token = look_up(sql, secret_in(request, route, setup_.settings), route.kind());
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
  co_await setup_.pool.run(route.intent, work);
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

net::Task<> Router::stream_news(Exchange& exchange, const Route& route) {
  Token who;
  co_await call(route, exchange.request, who);
  require(setup_.hub.count(who.account) < kMostPagesOfOne, 429, "rate_limited",
          "Too many pages are open. Close some.");
  Hub::Subscription news(setup_.hub, who.account);
  const Counted counted(pages_);
  exchange.begin_stream("text/event-stream");
  news.has_missed = true;
  while (!exchange.has_client_left()) {
    std::string text = ":\n\n";
    // Signing out is told as a change of machines.
    if (news.has_missed || !news.has_news() || news.items.contains(std::string(Hub::kMachines)))
      co_await call(route, exchange.request, who);
    if (news.has_news()) {
      json::object told{{"machines", news.items.erase(std::string(Hub::kMachines)) > 0 || news.has_missed}};
      told["sessions"] =
          news.has_missed ? json::value() : json::value(json::array(news.items.begin(), news.items.end()));
      text = fmt::format("data: {}\n\n", json::serialize(told));
      news.items.clear();
      news.has_missed = false;
    }
    auto sending = exchange.send(std::move(text));
    const bool is_sent = co_await std::move(sending);
    if (!is_sent) break;
    if (!news.has_news()) co_await net::await_signal(executor_, news.changed, 15s);
  }
}

Response Router::page_for(const Request& request) const {
  const std::string_view path = request.head.path();
  const auto assets = page::assets();
  const auto asset = std::ranges::find(
      assets, path == "/" ? "index.html" : path.substr(std::min<std::size_t>(path.size(), 1)),
      &page::Asset::name);
  require(asset != assets.end() && (request.head.method == "GET" || request.head.method == "HEAD"), 404,
          "not_found", "There is nothing here.");
  // A passkey is for a name, and so never for 127.0.0.1.
  if (path == "/" && !setup_.is_behind_proxy && !setup_.settings.is_secure() &&
      "http://" + std::string(request.head.fields.get("host")) != setup_.settings.origin)
    return {.status = 302, .fields = {{"Location", setup_.settings.origin + "/"}}};
  const std::string tag = fmt::format("\"{}\"", fingerprint(asset->bytes));
  Response response{
      .status = 304, .type = asset->content_type, .fields = {{"ETag", tag}, {"Cache-Control", "no-cache"}}};
  if (request.head.fields.get("if-none-match").contains(tag)) return response;
  response.status = 200;
  response.body = asset->bytes;
  return response;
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
