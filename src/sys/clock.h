#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace garth {

constexpr std::int64_t kMinuteMs = 60'000;
constexpr std::int64_t kHourMs = 60 * kMinuteMs;
constexpr std::int64_t kDayMs = 24 * kHourMs;

}  // namespace garth

namespace garth::sys {

// By the wall clock, which unlike the steady one goes on through sleep and restarts.
inline std::int64_t now_ms() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

// In UTC, to the millisecond.
std::string iso_time(std::int64_t time_ms);

// Of RFC 3339, from 1970 on.
std::optional<std::int64_t> parse_iso_time(std::string_view text);

}  // namespace garth::sys
