// The queue of signed commands, and their files. The board's checks are a courtesy; the machine's are the
// gate.

#include "board/gate.h"
#include "board/routes.h"
#include "board/signatures.h"
#include "control/fields.h"
#include "control/verifier.h"
#include "net/digest.h"
#include "net/encoding.h"
#include "sys/clock.h"
#include "sys/unicode.h"

namespace garth::board {
namespace {

using net::member;
using net::text_at;

constexpr std::int64_t kMostQueued = 200;
constexpr std::int64_t kMostFileBytes = std::int64_t{500} << 20;
constexpr std::int64_t kTakenMs = 35 * kMinuteMs;

control::Verified verify(const Call& call, const std::string& machine) {
  control::Trust trust{.machine = machine,
                       .rp_id = call.settings.rp_id,
                       .now_ms = sys::now_ms(),
                       .oldest_ms = 10 * kMinuteMs,
                       .spend = [&](const std::string& nonce) {
                         return !call.sql.row("SELECT 1 FROM commands WHERE machine = ?1 AND nonce = ?2",
                                              machine, nonce);
                       }};
  for (const char* way : {"grant", "confirm"}) {
    const json::value& signature = member(call.body, way);
    require(is_from_our_page(call, signature), 400, "bad_assertion", "It was signed on another page.");
    if (auto key = key_of(call.sql, call.who.account, text_at(signature, "cred")))
      trust.keys.push_back(std::move(*key));
  }
  auto verified = control::verify(call.body, trust);
  // The codes are all literals.
  if (!verified)
    throw Refusal(400, verified.error().code,
                  fmt::format("The command was refused: {}.", verified.error().why));
  return std::move(*verified);
}

void keep_file_until(const Call& call, std::string_view sha256, std::int64_t expires_ms) {
  call.sql.rows(
      "INSERT INTO file_terms VALUES (?1, ?2, ?3) ON CONFLICT (account, sha256) DO UPDATE SET expires_ms = "
      "?3 "
      "WHERE file_terms.expires_ms < ?3",
      call.who.account, sha256, expires_ms);
}

json::object shown_part_of(const json::value& ack) {
  json::object kept;
  for (const char* key : {"outcome", "at", "mode", "session", "code", "detail"})
    net::put_text(kept, key, cut_end(text_at(ack, key), 501));
  net::put_text(kept, "reply", cut_start(text_at(ack, "reply"), 20'001));
  if (const json::value& applied = member(ack, "applied"); applied.is_object()) {
    json::object& options = kept["applied"].emplace_object();
    for (const char* key : {"permission", "model"})
      net::put_text(options, key, cut_end(text_at(applied, key), 101));
  }
  return kept;
}

void take_ack(const Call& call, const json::value& ack) {
  const std::string_view outcome = text_at(ack, "outcome");
  const bool is_final = contains(
      std::to_array<std::string_view>({"delivered", "expired", "unsupported", "failed", "refused"}), outcome);
  require_form(is_final || outcome == "taken" || outcome == "progress",
               "An ack has an outcome that is not known.");
  const auto row = call.sql.row(
      "SELECT ref, progress, ack, hidden_until_ms FROM commands WHERE id = ?1 AND machine = ?2 AND is_final "
      "= 0",
      text_at(ack, "id"), call.who.subject);
  const std::int64_t progress = net::whole_number_at(ack, "seq").value_or(0);
  if (!row || (outcome == "progress" && progress < row->number(1))) return;
  json::object kept = shown_part_of(ack);
  const json::value earlier = net::parse_json(row->at(2));
  if (net::has(earlier, "applied")) kept.emplace("applied", member(earlier, "applied"));
  if (!is_final && net::has(earlier, "reply")) kept.emplace("reply", member(earlier, "reply"));
  call.sql.rows(
      "UPDATE commands SET is_final = ?1, outcome = ?2, hidden_until_ms = ?3, progress = ?4, ack = ?5 WHERE "
      "id = ?6",
      std::int64_t{is_final}, is_final ? outcome : "taken",
      outcome == "taken" ? sys::now_ms() + kTakenMs : row->number(3), std::max(progress, row->number(1)),
      json::serialize(kept), text_at(ack, "id"));
  call.announce(call.who.account, row->at(0));
}

}  // namespace

Response queue_command(const Call& call) {
  const std::string machine(text_at(net::parse_json(call.text("cmd")), "machine"));
  // Also so that its commands are numbered in the order in which they commit.
  call.sql.lock(machine);
  const json::value hello =
      net::parse_json(found(call.sql.row("SELECT hello FROM machines WHERE id = ?1 AND account = ?2", machine,
                                         call.who.account),
                            "There is no such machine.")
                          .at(0));
  const control::Verified verified = verify(call, machine);
  const control::Command& command = verified.command;
  for (const std::string_view why : {why_too_old(hello, command), why_not_offered(hello, command)})
    require(why.empty(), 400, "unsupported", why);
  require(takes_device_keys(hello) ||
              !key_of(call.sql, call.who.account, verified.key_id).value_or(control::Key{}).is_device,
          400, "unsupported", "That machine takes only passkeys. Upgrade it.");
  const std::int64_t now_ms = sys::now_ms();
  require(
      call.sql.number("SELECT count(*) FROM commands WHERE machine = ?1 AND is_final = 0 AND expires_ms > ?2",
                      machine, now_ms) < kMostQueued,
      429, "rate_limited", "Too many commands are waiting for that machine. Is it online?");
  const std::int64_t expires_ms =
      now_ms +
      (1000 * std::clamp<std::int64_t>(net::whole_number_at(call.body, "expires_in_s").value_or(INT32_MAX), 1,
                                       kDayMs / 1000));
  for (const control::Attachment& file : command.files) {
    keep_file_until(call, file.sha256, expires_ms);  // First, so that it can't expire after the check.
    require(call.sql.number("SELECT size FROM files WHERE account = ?1 AND sha256 = ?2", call.who.account,
                            file.sha256) == file.size,
            400, "file", "A file has not been uploaded. Attach it again.");
  }
  const std::string id = net::new_ulid(now_ms);
  json::object message{{"id", id}, {"at", sys::iso_time(now_ms)}, {"expires_at", sys::iso_time(expires_ms)}};
  for (const char* key : {"cmd", "csig", "grant", "confirm"}) {
    if (!member(call.body, key).is_null()) message[key] = member(call.body, key);
  }
  call.sql.rows(
      "INSERT INTO commands (id, account, machine, nonce, ref, kind, message, expires_ms, is_final, outcome, "
      "hidden_until_ms, progress, ack) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 0, 'queued', 0, 0, '')",
      id, call.who.account, machine, command.nonce, command.session.text(), command.kind,
      json::serialize(message), expires_ms);
  call.announce(machine, id);
  call.announce(call.who.account, command.session.text());
  return reply(201, json::object{{"id", id}});
}

Response hand_out_commands(const Call& call) {
  constexpr std::size_t kMostAtOnce = 20;
  const auto owed = call.sql.rows(
      "SELECT message FROM commands WHERE machine = ?1 AND is_final = 0 AND expires_ms > ?2 AND "
      "hidden_until_ms < ?2 "
      "ORDER BY number",
      call.who.subject, sys::now_ms());
  if (owed.empty()) return {};
  // It may have gone back to an older version since these were queued.
  const json::value hello = net::parse_json(
      found(call.sql.row("SELECT hello FROM machines WHERE id = ?1", call.who.subject), "It is gone.").at(0));
  json::object body;
  json::array& messages = body["messages"].emplace_array();
  for (const Row& row : owed) {
    json::value message = net::parse_json(row.at(0));
    const auto command = control::parse_command(text_at(message, "cmd"));
    // Only a passkey's signature has authenticator data.
    const bool is_by_passkey =
        net::has(member(message, "grant"), "ad") || net::has(member(message, "confirm"), "ad");
    if ((!command || why_too_old(hello, *command).empty()) && (is_by_passkey || takes_device_keys(hello)))
      messages.push_back(std::move(message));
    if (messages.size() == kMostAtOnce) break;
  }
  return messages.empty() ? Response() : reply(200, body);
}

Response take_acks(const Call& call) {
  const auto acks = net::items_at(call.body, "acks");
  require_form(!acks.empty() && acks.size() <= 100, "The body must be JSON with 1 to 100 acks.");
  call.sql.lock(call.who.subject);
  for (const json::value& ack : acks) take_ack(call, ack);
  return reply(202, json::object());
}

Response take_file(const Call& call) {
  const std::string& bytes = call.request.body;
  require_form(!bytes.empty() && net::to_base64url(net::sha256(bytes)) == call.tail,
               "The file is empty, or has another hash.");
  keep_file_until(call, call.tail, sys::now_ms() + kHourMs);
  require(call.sql.number("SELECT sum(size) FROM files WHERE account = ?1 AND sha256 != ?2", call.who.account,
                          call.tail) +
                  std::ssize(bytes) <=
              kMostFileBytes,
          413, "too_large",
          "This account has 500 MiB of files here already. They go a day after they were sent.");
  call.sql.rows("INSERT INTO files VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING", call.who.account,
                call.tail, std::ssize(bytes), store::Blob{bytes});
  return reply(201, json::object());
}

Response give_file(const Call& call) {
  Row row = found(
      call.sql.row("SELECT bytes FROM files WHERE account = ?1 AND sha256 = ?2", call.who.account, call.tail),
      "There is no such file.");
  return {.status = 200, .body = std::move(row.front()), .type = "application/octet-stream"};
}

}  // namespace garth::board
