// Pairing a machine with an account.

#include "board/gate.h"
#include "board/hub.h"
#include "board/routes.h"
#include "board/signatures.h"
#include "control/fields.h"
#include "net/digest.h"
#include "sys/clock.h"

namespace garth::board {
namespace {

constexpr std::int64_t kLifeMs = 10 * kMinuteMs;
constexpr std::int64_t kMostWaiting = 10'000;
constexpr std::int64_t kMostFromOneAddress = 100;
constexpr std::int64_t kMostMachines = 10'000;
constexpr std::string_view kGone =
    "That pairing has expired, or is not yours. Run garth connect again on the machine.";

struct Pairing {
  std::string code;
  std::string machine;
  std::string account;  // Empty until someone has claimed it.
  std::string bearer_hash;
  json::value request;
  std::string digits;
  std::string address;
  std::int64_t expires_ms = 0;
  bool is_open = false;
  json::value answer;
};

Pairing pairing_of(const Call& call, const std::string& code) {
  call.sql.lock("pairing " + code);
  const Row row = found(call.sql.row("SELECT * FROM pairings WHERE code = ?1", code), kGone);
  return {code,      row.at(1), row.at(2),     row.at(3),          net::parse_json(row.at(4)),
          row.at(5), row.at(6), row.number(7), row.number(8) != 0, net::parse_json(row.at(9))};
}

// The first who opens an open one has it.
Pairing claim(const Call& call, const std::string& code) {
  Pairing pairing = pairing_of(call, code);
  require(pairing.expires_ms > sys::now_ms() && pairing.answer.is_null() &&
              (pairing.account.empty() || pairing.account == call.who.account),
          404, "not_found", kGone);
  call.sql.rows("UPDATE pairings SET account = ?1 WHERE code = ?2", call.who.account, code);
  return pairing;
}

std::string check_digits() {
  return fmt::format("{:06}", std::stoull(net::random_hex(7), nullptr, 16) % 1'000'000);
}

}  // namespace

Response begin_pairing(const Call& call) {
  const bool is_open = call.request.bearer().empty();
  const std::string_view bearer = is_open ? call.text("poll_key") : call.request.bearer();
  const auto sink = is_open ? std::optional(Token{}) : look_up(call.sql, bearer, token::kSink);
  if (!sink || (is_open && !control::is_base64url(bearer, 22, 128)))
    throw Refusal(401, "unauthorized", "Pairing needs a sink token or a poll key.");
  require_description(call.body);
  const std::string hash = net::sha256_hex(bearer);
  std::string account = sink->account;
  std::string machine(call.text("machine"));
  if (const auto paired = call.sql.row("SELECT account FROM machines WHERE id = ?1", machine)) {
    // Only that machine's own person can then approve it.
    require(is_open || paired->at(0) == account, 404, "not_found", "There is no such machine.");
    account = paired->at(0);
  } else if (!machine.empty()) {
    found(call.sql.row("SELECT 1 FROM pairings WHERE machine = ?1 AND bearer_hash = ?2", machine, hash),
          "There is no such machine.");
  } else {
    machine = "m_" + net::random_base64url(18);
  }
  // Or a few strangers could fill the room that everyone's open pairings share.
  const Row waiting = call.sql
                          .rows(
                              "SELECT count(*), count(CASE WHEN address = ?3 THEN 1 END) FROM pairings WHERE "
                              "account = ?1 AND expires_ms > ?2",
                              account, sys::now_ms(), call.request.address)
                          .at(0);
  require(waiting.number(0) < kMostWaiting && (!is_open || waiting.number(1) < kMostFromOneAddress), 429,
          "rate_limited", "Too many pairings are waiting; try again later.");
  json::object request = call.body.as_object();
  request.erase("poll_key");
  const std::string code = net::random_base64url(18);
  const std::string digits = check_digits();
  const std::int64_t expires_ms = sys::now_ms() + kLifeMs;
  call.sql.rows("INSERT INTO pairings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, '')", code, machine,
                account, hash, json::serialize(request), digits, call.request.address, expires_ms,
                std::int64_t{is_open});
  return reply(201, {{"machine", machine},
                     {"code", code},
                     {"url", call.settings.origin + "/#/pair/" + code},
                     {"check", digits},
                     {"expires_at", sys::iso_time(expires_ms)}});
}

// The tokens are made as they are handed over, and so are never stored.
Response report_pairing(const Call& call) {
  Pairing pairing = pairing_of(call, call.request.query("code"));
  const std::string_view bearer = call.request.bearer();
  require(net::are_same_secret(net::sha256_hex(bearer), pairing.bearer_hash) &&
              (pairing.is_open || look_up(call.sql, bearer, token::kSink)),
          401, "unauthorized", "That is not the bearer that began this pairing.");
  if (pairing.answer.is_null())
    return reply(200, json::object{{"status", pairing.expires_ms > sys::now_ms() ? "pending" : "expired"}});

  json::object& answer = pairing.answer.as_object();
  answer["status"] = "paired";
  answer["machine"] = pairing.machine;
  answer["account"] =
      found(call.sql.row("SELECT name FROM accounts WHERE id = ?1", pairing.account), kGone).at(0);
  const std::string name(net::text_at(pairing.request, "name"));
  pairing.request.as_object()["keys"].emplace_array().emplace_back(net::text_at(answer["key"], "id"));
  const bool is_new =
      call.sql
          .row("INSERT INTO machines VALUES (?1, ?2, ?3, ?4, 0) ON CONFLICT DO NOTHING RETURNING 1",
               pairing.machine, pairing.account, name, json::serialize(pairing.request))
          .has_value();
  found(
      call.sql.row("SELECT 1 FROM machines WHERE id = ?1 AND account = ?2", pairing.machine, pairing.account),
      kGone);
  const auto token_of = [&](std::string_view kind) {
    Token token{
        .account = pairing.account, .kind = std::string(kind), .name = name, .subject = pairing.machine};
    return issue(call.sql, token);
  };
  if (is_new) answer["token"] = token_of(token::kMachine);
  if (is_new || pairing.is_open) answer["sink_token"] = token_of(token::kSink);
  call.sql.rows("DELETE FROM pairings WHERE code = ?1", pairing.code);
  call.announce(pairing.account, Hub::kMachines);
  return reply(200, answer);
}

Response show_pairing(const Call& call) {
  const Pairing pairing = claim(call, call.request.query("code"));
  return reply(200, {{"machine", pairing.machine},
                     {"code", pairing.code},
                     {"check", pairing.digits},
                     {"from", pairing.address},
                     {"expires_at", sys::iso_time(pairing.expires_ms)},
                     {"request", pairing.request}});
}

Response approve_pairing(const Call& call) {
  const Pairing pairing = claim(call, std::string(call.text("code")));
  const json::value& proof = net::member(call.body, "proof");
  const auto key = key_of(call.sql, call.who.account, net::text_at(proof, "cred"));
  if (!key || !has_signed(call, proof, *key, "pair",
                          fmt::format("sessionpipe.pair:{}:{}", pairing.machine, pairing.code)))
    throw Refusal(400, "bad_assertion", "That was not signed by a key of this account.");
  require(!key->is_device || takes_device_keys(pairing.request), 400, "unsupported",
          "That machine takes only passkeys; upgrade it, or use one.");
  require(
      call.sql.number("SELECT count(*) FROM machines WHERE account = ?1", call.who.account) < kMostMachines,
      400, "limit", "This account has too many machines; remove some.");
  call.sql.rows("UPDATE pairings SET answer = ?1 WHERE code = ?2",
                json::serialize(json::value{{"key", key->to_json()}, {"proof", proof}}), pairing.code);
  return reply(200, json::object{{"machine", pairing.machine}});
}

}  // namespace garth::board
