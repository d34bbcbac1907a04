#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sessions/discovery.h"
#include "sessions/store.h"
#include "sessions/tiers.h"
#include "sys/folders.h"

namespace garth::sessions {

// A place that events go to: a file, a receiver, or a plain webhook, which has no `origin`.
struct Sink {
  std::string name;
  std::string file;
  std::string url;
  std::string origin;
  std::string token;
  std::string secret;  // For signatures, as "whsec_…".
  int tier = 0;
  bool hides_people = false;

  int most_tier = kTopTier;
  std::int64_t most_events = 50;
  std::int64_t most_bytes = 262'144;
  bool takes_backfill = true;
  std::int64_t discovered_ms = 0;
  std::string pause;  // Why nothing is sent until the person acts.

  void adopt(const Discovery& discovery);
  View view(const sys::Folders& folders) const;

  // Without what may be a secret.
  std::string target() const;
};

// Empty unless it is such a secret.
std::optional<std::string> signing_key(std::string_view secret);

std::vector<Sink> read_sinks(Store& store);
std::optional<Sink> find_sink(Store& store, std::string_view name);
void edit_sinks(Store& store, const std::function<void(std::vector<Sink>&)>& edit);
void edit_sink(Store& store, std::string_view name, const std::function<void(Sink&)>& edit);

}  // namespace garth::sessions
