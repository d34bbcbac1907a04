// People, their passkeys and their tokens.

#include "board/hub.h"
#include "board/routes.h"
#include "board/signatures.h"
#include "net/digest.h"
#include "sys/clock.h"

namespace garth::board {
namespace {

constexpr std::int64_t kSignedInMs = 30 * kDayMs;
constexpr std::int64_t kInvitationMs = kDayMs;
constexpr std::int64_t kMostKeys = 50;
constexpr std::int64_t kMostTokens = 20'000;
constexpr std::string_view kSpent =
    "That link has been used, or has expired. Ask for another, or run: garth board invite";

Response with_cookie(const Call& call, Response response, std::string_view secret, std::int64_t life_ms) {
  response.fields.set("Set-Cookie", fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}",
                                                call.settings.cookie_name(), secret, life_ms / 1000,
                                                call.settings.is_secure() ? "; Secure" : ""));
  return response;
}

Response signed_in(const Call& call, int status, const std::string& account, const std::string& key_id) {
  const std::string name =
      found(call.sql.row("SELECT name FROM keys WHERE id = ?1", key_id), "That key is gone.").at(0);
  Token browser{.account = account,
                .kind = std::string(token::kBrowser),
                .name = name,
                .subject = key_id,
                .expires_ms = sys::now_ms() + kSignedInMs};
  return with_cookie(call, reply(status, json::object()), issue(call.sql, browser), kSignedInMs);
}

std::string store_key(const Call& call, const std::string& account, std::string_view name_field) {
  const auto key = control::Key::parse(net::member(call.body, "key"));
  if (!key || !key->is_usable())
    throw Refusal(400, "bad_key", "That key can't be used: it must be P-256, or RSA of 2048 bits.");
  require(call.sql.number("SELECT count(*) FROM keys WHERE account = ?1", account) < kMostKeys, 400, "limit",
          "An account has at most 50 keys; remove one.");
  const std::string name = call.text(name_field).empty() ? "Passkey" : call.name_at(name_field);
  const auto added =
      call.sql.row("INSERT INTO keys VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING RETURNING 1", key->id,
                   account, name, json::serialize(key->to_json()), sys::now_ms());
  require(added.has_value(), 409, "exists", "That key is enrolled already; sign in with it.");
  return key->id;
}

std::string new_account(const Call& call) {
  call.sql.lock("accounts");
  const bool is_first = call.sql.number("SELECT count(*) FROM accounts") == 0;
  std::string id = "a_" + net::random_hex(8);
  const auto added =
      call.sql.row("INSERT INTO accounts VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING RETURNING 1", id,
                   call.name_at("name"), std::int64_t{is_first});
  require(added.has_value(), 409, "exists", "Someone here has that name; choose another.");
  // Each start of an empty board printed one.
  if (is_first) call.sql.rows("DELETE FROM tokens WHERE kind = ?1", token::kInvitation);
  return id;
}

json::value account_json(Sql& sql, std::string_view id) {
  const auto row = sql.row("SELECT name, is_owner FROM accounts WHERE id = ?1", id);
  return row ? json::value{{"id", id}, {"name", row->at(0)}, {"is_owner", row->number(1) != 0}}
             : json::value();
}

void require_room_for_token(const Call& call) {
  require(call.sql.number("SELECT count(*) FROM tokens WHERE account = ?1", call.who.account) < kMostTokens,
          400, "limit", "This account has too many tokens; revoke some.");
}

// After browsers have lost their tokens, by id or by key: their streams end, and so do their pushes.
void cut_off(const Call& call, std::string_view id) {
  call.sql.rows("DELETE FROM targets WHERE account = ?1 AND kind = 'push' AND ?2 IN (browser, browser_key)",
                call.who.account, id);
  call.announce(call.who.account, Hub::kMachines);
}

}  // namespace

bool is_owner(Sql& sql, std::string_view account) {
  return sql.number("SELECT is_owner FROM accounts WHERE id = ?1", account) != 0;
}

std::string invitation_link(Sql& sql, std::string_view origin, const std::string& account) {
  Token invitation{.account = account,
                   .kind = std::string(token::kInvitation),
                   .expires_ms = sys::now_ms() + kInvitationMs};
  return fmt::format("{}/#/join/{}", origin, issue(sql, invitation));
}

Response show_me(const Call& call) {
  const auto browser = look_up(call.sql, call.request.cookie(call.settings.cookie_name()), token::kBrowser);
  json::value account = browser ? account_json(call.sql, browser->account) : json::value();
  if (browser && account.is_object()) account.get_object()["key_id"] = browser->subject;
  return reply(200, {{"rp_id", call.settings.rp_id},
                     {"url", call.settings.origin},
                     {"account", account},
                     {"push_key", call.settings.push_key}});
}

Response show_invitation(const Call& call) {
  json::object shown;
  shown["account"] = account_json(
      call.sql, found(look_up(call.sql, call.text("invite"), token::kInvitation), kSpent).account);
  return reply(200, shown);
}

Response enrol(const Call& call) {
  const Token invitation = found(spend(call.sql, call.text("invite"), token::kInvitation), kSpent);
  const std::string account = invitation.account.empty() ? new_account(call) : invitation.account;
  return signed_in(call, 201, account, store_key(call, account, "key_name"));
}

// It is a token, and so can never be the text of a command or a grant.
Response give_challenge(const Call& call) {
  Token challenge{.kind = std::string(token::kChallenge), .expires_ms = sys::now_ms() + (5 * kMinuteMs)};
  return reply(200, json::object{{"challenge", issue(call.sql, challenge)}});
}

Response sign_in(const Call& call) {
  const json::value& assertion = net::member(call.body, "assertion");
  const std::string id(net::text_at(assertion, "cred"));
  const auto holder = call.sql.row("SELECT account FROM keys WHERE id = ?1", id);
  const auto key = holder ? key_of(call.sql, holder->at(0), id) : std::nullopt;
  if (!holder || !key || !has_signed(call, assertion, *key, "signin", call.text("challenge")) ||
      !spend(call.sql, call.text("challenge"), token::kChallenge))
    throw Refusal(
        401, "bad_assertion",
        "That passkey is not enrolled here, or took too long. Try again, or ask for an invitation.");
  return signed_in(call, 200, holder->at(0), id);
}

Response sign_out(const Call& call) {
  call.sql.rows("DELETE FROM tokens WHERE account = ?1 AND id = ?2", call.who.account, call.who.id);
  cut_off(call, call.who.id);
  return with_cookie(call, {}, "", 0);
}

Response invite(const Call& call) {
  const bool is_for_person = call.text("for") == "person";
  require_form(is_for_person || call.text("for") == "device", "An invitation is for a person or a device.");
  require(!is_for_person || is_owner(call.sql, call.who.account), 403, "not_owner",
          "Only the board's owner can invite people.");
  require_room_for_token(call);
  return reply(
      201, {{"url", invitation_link(call.sql, call.settings.origin, is_for_person ? "" : call.who.account)},
            {"expires_at", sys::iso_time(sys::now_ms() + kInvitationMs)}});
}

Response list_keys(const Call& call) {
  json::object list;
  json::array& keys = list["keys"].emplace_array();
  for (const Row& row :
       call.sql.rows("SELECT id, name, record, created_ms FROM keys WHERE account = ?1 ORDER BY created_ms",
                     call.who.account)) {
    keys.push_back({{"id", row.at(0)},
                    {"name", row.at(1)},
                    {"key", net::parse_json(row.at(2))},
                    {"created_at", sys::iso_time(row.number(3))}});
  }
  return reply(200, list);
}

Response add_key(const Call& call) {
  return reply(201, json::object{{"id", store_key(call, call.who.account, "name")}});
}

Response remove_key(const Call& call) {
  call.sql.lock("keys " + call.who.account);
  found(call.sql.row("DELETE FROM keys WHERE id = ?1 AND account = ?2 RETURNING 1", call.tail,
                     call.who.account),
        "There is no such key.");
  require(call.sql.number("SELECT count(*) FROM keys WHERE account = ?1", call.who.account) > 0, 400,
          "last_key", "That is your only key; add another first.");
  // A lost phone may also have made invitations.
  call.sql.rows("DELETE FROM tokens WHERE account = ?1 AND ((kind = ?2 AND subject = ?3) OR kind = ?4)",
                call.who.account, token::kBrowser, call.tail, token::kInvitation);
  if (is_owner(call.sql, call.who.account))
    call.sql.rows("DELETE FROM tokens WHERE account = '' AND kind = ?1", token::kInvitation);
  cut_off(call, call.tail);
  return {};
}

Response list_tokens(const Call& call) {
  json::object list;
  json::array& tokens = list["tokens"].emplace_array();
  for (const Row& row : call.sql.rows("SELECT id, kind, name, created_ms FROM tokens WHERE account = ?1 AND "
                                      "kind IN (?2, ?3) AND expires_ms > ?4 "
                                      "ORDER BY created_ms",
                                      call.who.account, token::kSink, token::kBrowser, sys::now_ms())) {
    tokens.push_back({{"id", row.at(0)},
                      {"kind", row.at(1)},
                      {"name", row.at(2)},
                      {"created_at", sys::iso_time(row.number(3))},
                      {"is_this", row.at(0) == call.who.id}});
  }
  return reply(200, list);
}

Response add_token(const Call& call) {
  require_room_for_token(call);
  Token sink{.account = call.who.account, .kind = std::string(token::kSink), .name = call.name_at("name")};
  const std::string secret = issue(call.sql, sink);
  return reply(201, {{"id", sink.id}, {"token", secret}});
}

Response remove_token(const Call& call) {
  found(call.sql.row("DELETE FROM tokens WHERE account = ?1 AND id = ?2 RETURNING 1", call.who.account,
                     call.tail),
        "There is no such token.");
  cut_off(call, call.tail);
  return {};
}

}  // namespace garth::board
