#include "sys/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <vector>

#include "sys/text.h"

namespace garth {
namespace {

using Points = std::vector<utf8proc_int32_t>;

constexpr std::string_view kEllipsis = "\u2026";
constexpr std::size_t kMostBytesInUnit = 3;  // So that a run of stray bytes, which has no units, is cut too.

// Of the character that starts with this byte. 0 if none does.
std::size_t units_from(char first) {
  const auto byte = static_cast<unsigned char>(first);
  if (byte >= 0xf0) return 2;
  return byte < 0x80 || byte >= 0xc0 ? 1 : 0;
}

Points decoded(std::string_view text, utf8proc_option_t options = {}) {
  const auto decode = [&](Points& points) {
    const auto count = utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                          std::ssize(text), points.data(), std::ssize(points), options);
    return static_cast<std::size_t>(std::max<utf8proc_ssize_t>(count, 0));
  };
  Points points;
  points.resize(decode(points));
  decode(points);
  return points;
}

std::string encoded(Points points, utf8proc_option_t options = {}) {
  points.push_back(0);  // Room for the NUL that it adds.
  const auto size = utf8proc_reencode(points.data(), std::ssize(points) - 1, options);
  return {reinterpret_cast<const char*>(points.data()),
          static_cast<std::size_t>(std::max<utf8proc_ssize_t>(size, 0))};
}

}  // namespace

std::size_t utf16_length(std::string_view text) {
  std::size_t length = 0;
  for (const char c : text) length += units_from(c);
  return std::max(length, text.size() / kMostBytesInUnit);
}

std::string cut_end(std::string_view text, std::size_t units) {
  if (text.size() <= units || utf16_length(text) <= units) return std::string(text);
  std::size_t end = 0;
  for (std::size_t length = 0; end < units * kMostBytesInUnit && (length += units_from(text[end])) < units;)
    ++end;
  return std::string(text.substr(0, end)).append(kEllipsis);
}

std::string cut_start(std::string_view text, std::size_t units) {
  if (text.size() <= units || utf16_length(text) <= units) return std::string(text);
  std::size_t start = text.size();
  for (std::size_t at = start, length = 0; at > 0 && text.size() - at < units * kMostBytesInUnit;) {
    length += units_from(text[--at]);
    if (length >= units) break;
    if (units_from(text[at]) > 0) start = at;
  }
  return std::string(kEllipsis).append(text.substr(start));
}

bool is_blank(std::string_view text) {
  return std::ranges::all_of(decoded(text), [](utf8proc_int32_t point) {
    const auto category = utf8proc_category(point);
    return (point >= '\t' && point <= '\r') || point == 0xfeff || category == UTF8PROC_CATEGORY_ZS ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
  });
}

std::string composed(std::string_view text) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): these are flags.
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  return encoded(decoded(text, options), options);
}

std::string unicode_lowercase(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return lowercase(text);
  Points points = decoded(text);
  std::ranges::transform(points, points.begin(), utf8proc_tolower);
  return encoded(std::move(points));
}

}  // namespace garth
