#include "control/ledger.h"

#include "sys/clock.h"

namespace garth::control {

bool Ledger::spend(const std::string& nonce, std::int64_t signed_ms, const std::string& receiver,
                   const std::string& id) {
  store::Statement insert =
      database_.prepare("INSERT OR IGNORE INTO commands VALUES (?, ?, ?, ?, ?, 0, '', 0) RETURNING 1");
  const bool is_new = insert.bind(nonce, signed_ms, sys::now_ms(), receiver, id).step();
  if (is_new) insert.step();  // Which commits, and throws if that fails.
  return is_new;
}

void Ledger::count_as_start(const std::string& nonce) {
  database_.prepare("UPDATE commands SET is_start = 1 WHERE nonce = ?").bind(nonce).step();
}

std::int64_t Ledger::starts_in_last_hour() {
  store::Statement count =
      database_.prepare("SELECT count(*) FROM commands WHERE is_start AND abs(? - time_ms) < ?");
  count.bind(sys::now_ms(), kHourMs).step();
  return count.integer(0);
}

std::optional<json::value> Ledger::ack_for(const std::string& receiver, const std::string& id) {
  store::Statement query = database_.prepare("SELECT ack FROM commands WHERE receiver = ? AND id = ?");
  if (!query.bind(receiver, id).step()) return std::nullopt;
  return net::parse_loose_json(query.text(0));
}

void Ledger::write(const std::string& receiver, const json::object& ack, bool is_sent) {
  const std::string text = json::serialize(ack);
  const std::string id = net::as_text(ack.at("id"));
  database_.prepare("UPDATE commands SET ack = ?, is_sent = ? WHERE receiver = ? AND id = ?")
      .bind(text, std::int64_t{is_sent}, receiver, id)
      .step();
}

void Ledger::finish(const std::string& receiver, const json::object& ack) {
  write(receiver, ack, false);
}

void Ledger::note_sent(const std::string& receiver, json::object ack) {
  ack.erase("reply");
  write(receiver, ack, true);
}

std::vector<std::pair<std::string, json::value>> Ledger::unsent(const std::string& receiver) {
  std::vector<std::pair<std::string, json::value>> acks;
  store::Statement query =
      database_.prepare("SELECT id, ack FROM commands WHERE receiver = ? AND NOT is_sent ORDER BY time_ms");
  for (query.bind(receiver); query.step();)
    acks.emplace_back(query.text(0), net::parse_loose_json(query.text(1)));
  return acks;
}

// By the newest signature too, so that a clock which jumps ahead and back lets nothing be replayed.
void Ledger::prune() {
  constexpr std::int64_t kKeptMs = 25 * kHourMs;
  database_
      .prepare("DELETE FROM commands WHERE signed_ms < min(?1, (SELECT max(signed_ms) FROM commands)) - ?2")
      .bind(sys::now_ms(), kKeptMs)
      .step();
}

}  // namespace garth::control
