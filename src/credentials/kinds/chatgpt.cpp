#include "credentials/kinds/chatgpt.h"

#include <boost/json/serialize.hpp>
#include <fmt/chrono.h>

#include "credentials/kinds/kinds.h"
#include "net/encoding.h"
#include "net/json.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::credentials {
namespace {

namespace json = boost::json;

constexpr const char* kIssuer = "auth.openai.com";
constexpr const char* kCodexClientId = "app_EMoamEEZ73f0CkXaXp7hrann";
constexpr const char* kAccountClaim = "https://api.openai.com/auth";
constexpr std::int64_t kMinuteMs = 60'000;

// A token with less life than this is refreshed, as Codex would.
constexpr std::int64_t kLeastLifeMs = 5 * kMinuteMs;

// The file is read again this often, to follow a new login or a logout.
constexpr std::int64_t kLongestHeldMs = 4 * kMinuteMs;

json::value claims_of(std::string_view jwt) {
  const auto parts = split(jwt, '.');
  if (parts.size() != 3) return {};
  return net::parse_json(net::from_base64url(parts[1]).value_or(""));
}

// Codex checks no signature, but wants one.
std::string unsigned_jwt(const json::value& claims) {
  return net::to_base64url(R"({"alg":"none"})") + "." + net::to_base64url(json::serialize(claims)) + ".none";
}

// Codex's auth.json, whole, so that what garth does not know survives a save.
class Login {
 public:
  explicit Login(const Path& file) : content_(net::parse_json(sys::read_file(file).value_or(""))) {}

  std::string token(std::string_view name) const {
    return std::string(net::text_at(net::member(content_, "tokens"), name));
  }

  bool is_chatgpt() const {
    const std::string_view mode = net::text_at(content_, "auth_mode");
    const bool is_chosen =
        mode.empty() ? net::text_at(content_, "OPENAI_API_KEY").empty() : mode == "chatgpt";
    return is_chosen && !token("access_token").empty() && !token("refresh_token").empty();
  }

  // A token that names no expiry is used until a server turns it down.
  bool needs_refresh(const Secret* rejected) const {
    const std::string access = token("access_token");
    const json::value expiry = net::member(claims_of(access), "exp");
    return (expiry.is_int64() && expiry.get_int64() < (sys::now_ms() + kLeastLifeMs) / 1000) ||
           (rejected != nullptr && *rejected == Secret(access));
  }

  Token lend() const { return {.secret = Secret(token("access_token")), .life_ms = kLongestHeldMs}; }

  void take(const json::value& answer) {
    for (const char* name : {"id_token", "access_token", "refresh_token"}) {
      if (const auto text = net::text_at(answer, name); !text.empty())
        content_.at("tokens").as_object()[name] = text;
    }
    content_.as_object()["last_refresh"] = fmt::format("{:%FT%TZ}", fmt::gmtime(sys::now_ms() / 1000));
  }

  void save(const Path& file) const { sys::replace_file(file, json::serialize(content_) + "\n"); }

 private:
  json::value content_;
};

Login require_login(const Path& file) {
  Login login(file);
  if (!login.is_chatgpt()) fail("the ChatGPT login is gone; run outside the box: codex login");
  return login;
}

// Polled, since the loop serves the whole box.
net::Task<sys::Fd> lock_beside(Path file) {
  const net::Executor executor = co_await net::asio::this_coro::executor;
  const auto deadline = net::Clock::now() + std::chrono::minutes(1);
  file += ".garth-lock";
  while (net::Clock::now() < deadline) {
    if (sys::Fd lock = sys::try_lock(file)) co_return lock;
    co_await net::pause(executor, std::chrono::milliseconds(50));
  }
  fail("another box has been refreshing the ChatGPT login for a minute; try again");
}

net::Task<net::Reply> ask_for_refresh(const Login& login, const MintTools& tools) {
  net::Head request;
  request.method = "POST";
  request.target = "/oauth/token";
  request.fields.set("Content-Type", "application/json");
  request.fields.set("User-Agent", "garth");
  const json::value body{{"client_id", kCodexClientId},
                         {"grant_type", "refresh_token"},
                         {"refresh_token", login.token("refresh_token")}};
  return tools.fetch(*config::Endpoint::parse(kIssuer, config::kHttpsPort), std::move(request),
                     json::serialize(body));
}

// The box reads this, and the server's own wording might repeat a token.
[[noreturn]] void fail_for(int status, const json::value& answer) {
  constexpr std::size_t kLongestCode = 40;
  std::string code(net::text_at(net::member(answer, "error"), "code"));
  if (code.empty()) code = net::text_at(answer, "error");
  const bool is_plain = code.size() <= kLongestCode &&
                        std::ranges::all_of(code, [](char c) { return c == '_' || (c >= 'a' && c <= 'z'); });
  fail("{} would not refresh the ChatGPT login ({}{}); {}", kIssuer, status,
       is_plain && !code.empty() ? fmt::format(" {}", code) : "",
       status == 400 || status == 401 ? "run outside the box: codex login" : "try again later");
}

}  // namespace

bool has_chatgpt_login(const Path& file) try {
  return Login(file).is_chatgpt();
} catch (const std::exception&) {
  return false;
}

std::string stand_in_for_chatgpt_login(const config::InjectRule& rule) {
  const Login login = require_login(rule.login_file);
  const json::value real = net::member(claims_of(login.token("id_token")), kAccountClaim);
  std::string id = login.token("account_id");
  if (id.empty()) id = net::text_at(real, "chatgpt_account_id");
  json::object account{{"chatgpt_account_id", id}};
  if (const auto plan = net::text_at(real, "chatgpt_plan_type"); !plan.empty())
    account["chatgpt_plan_type"] = plan;
  const json::object claims{{"email", "you@garth.invalid"}, {kAccountClaim, account}};
  const json::object tokens{{"id_token", unsigned_jwt(claims)},
                            {"access_token", rule.placeholder()},
                            {"refresh_token", "none"},
                            {"account_id", id}};
  // With that date, Codex sees no need to refresh.
  return json::serialize(
      json::object{{"auth_mode", "chatgpt"}, {"tokens", tokens}, {"last_refresh", "2099-01-01T00:00:00Z"}});
}

net::Task<Token> mint_for_chatgpt(const config::InjectRule& rule, std::shared_ptr<const Secret> rejected,
                                  const MintTools& tools) {
  if (!tools.commands.is_trusted(rule.login_file))
    fail("a box could write the ChatGPT login's file; keep CODEX_HOME out of checkouts and writable mounts");
  const Path file = sys::resolve(rule.login_file).real;
  if (const Login login = require_login(file); !login.needs_refresh(rejected.get())) co_return login.lend();

  // A refresh token works only once.
  const sys::Fd lock = co_await lock_beside(file);
  const Login before = require_login(file);
  if (!before.needs_refresh(rejected.get())) co_return before.lend();
  // Throws now if the answer could not be saved.
  sys::temporary_file(file.parent_path());
  auto asking = ask_for_refresh(before, tools);
  const net::Reply reply = co_await std::move(asking);

  // Codex on the host knows nothing of the lock, and may have refreshed or logged in again meanwhile.
  Login login = require_login(file);
  if (login.token("refresh_token") != before.token("refresh_token")) co_return login.lend();
  const json::value answer = net::parse_json(reply.body);
  if (reply.head.status / 100 != 2 || net::text_at(answer, "access_token").empty())
    fail_for(reply.head.status, answer);
  login.take(answer);
  login.save(file);
  co_return login.lend();
}

}  // namespace garth::credentials
