#include "sys/clock.h"

#include <fmt/chrono.h>

#include "sys/text.h"

namespace garth::sys {

std::string iso_time(std::int64_t time_ms) {
  const std::tm parts = fmt::gmtime(time_ms / 1000);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, time_ms % 1000);
}

std::optional<std::int64_t> parse_iso_time(std::string_view text) {
  const std::string whole(text.substr(0, 64));
  std::tm parts{};
  const char* rest = ::strptime(whole.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  std::int64_t time_ms = std::int64_t{::timegm(&parts)} * 1000;
  if (*rest == '.') {
    for (std::int64_t worth = 100; is_ascii_digit(*++rest); worth /= 10) time_ms += (*rest - '0') * worth;
  }
  rest = ::strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0' || time_ms < 0) return std::nullopt;
  return time_ms - (parts.tm_gmtoff * 1000);
}

}  // namespace garth::sys
