#pragma once

// What of an event may leave. A field that is not listed for its type never does.

#include <optional>
#include <string>

#include "net/json.h"

namespace garth::sessions {

constexpr int kTopTier = 3;
constexpr std::size_t kLongestSpeech = 20'000;

struct View {
  int tier = kTopTier;
  bool hides_people = false;
  std::string home;
  int halvings = 0;  // Of the long texts, for an event that would not fit in a batch.
};

// The lowest that carries it. Empty for a type that garth does not know.
std::optional<int> tier_of_type(std::string_view type);

// Filtered, redacted and cut. Empty if its type is above the tier.
std::optional<json::object> shaped(const json::value& event, const View& view);

}  // namespace garth::sessions
