#pragma once

#include <functional>

#include "control/command.h"
#include "sys/clock.h"

namespace garth::control {

// What a machine knows of one receiver.
struct Trust {
  std::string machine;
  std::string rp_id;
  std::vector<Key> keys;
  std::int64_t now_ms = 0;
  std::int64_t oldest_ms = kDayMs;

  // Called last, and only if all else holds. False if it was spent already. Throws if it can't be stored.
  std::function<bool(const std::string& nonce)> spend;
};

struct Verified {
  Command command;
  std::string_view via;  // "grant", or "confirm" for a signature made for this command alone.
  std::string key_id;
  std::string confirming_key;  // Of a confirm that holds, even beside a grant.
};

// `message` has `cmd`, and any of `csig`, `grant` and `confirm`. The order of the checks is part of the wire,
// since the first to fail gives the code.
std::expected<Verified, Refusal> verify(const boost::json::value& message, const Trust& trust);

}  // namespace garth::control
