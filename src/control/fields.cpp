#include "control/fields.h"

#include "net/encoding.h"
#include "sys/text.h"
#include "sys/unicode.h"

namespace garth::control {

bool has_only(const json::value& value, std::span<const std::string_view> keys) {
  return value.is_object() && std::ranges::all_of(value.get_object(), [&](const json::key_value_pair& entry) {
           return contains(keys, std::string_view(entry.key()));
         });
}

bool is_text(const json::value& value, std::size_t least, std::size_t most) {
  if (!value.is_string()) return false;
  const std::size_t length = utf16_length(value.get_string());
  return length >= least && length <= most;
}

bool is_base64url(std::string_view text, std::size_t least, std::size_t most) {
  return text.size() >= least && text.size() <= most && is_word(text, "-_");
}

std::optional<std::string> bytes_in(const json::value& value) {
  return value.is_string() ? net::from_base64url(value.get_string()) : std::nullopt;
}

}  // namespace garth::control
