#pragma once

// The commands that have been verified, so that none runs twice and each gets its ack.

#include "control/command.h"
#include "sessions/store.h"

namespace garth::control {

class Ledger {
 public:
  explicit Ledger(sessions::Store& store) : database_(store.database()) {}

  // On the disk when this returns. False if the nonce was spent before, through any receiver.
  bool spend(const std::string& nonce, std::int64_t signed_ms, const std::string& receiver,
             const std::string& id);

  void count_as_start(const std::string& nonce);
  std::int64_t starts_in_last_hour();

  // Empty if there is no such message, and null while it is under way.
  std::optional<json::value> ack_for(const std::string& receiver, const std::string& id);

  void finish(const std::string& receiver, const json::object& ack);
  void note_sent(const std::string& receiver, json::object ack);

  // By id, with null for those that were under way when the daemon last ended.
  std::vector<std::pair<std::string, json::value>> unsent(const std::string& receiver);

  void prune();

 private:
  void write(const std::string& receiver, const json::object& ack, bool is_sent);

  store::Database& database_;
};

}  // namespace garth::control
