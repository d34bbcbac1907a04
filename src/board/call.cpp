#include "board/call.h"

#include "sys/unicode.h"

namespace garth::board {

std::string Call::name_at(std::string_view key) const {
  const std::string_view name = trimmed(text(key));
  require_form(!name.empty() && utf16_length(name) <= 80 && inert(name) == name,
               "A name is plain text of 1 to 80 characters.");
  return std::string(name);
}

void Call::announce(std::string_view topic, std::string_view item) const {
  after.news.append(after.news.empty() ? "" : "\n").append(topic).append(" ").append(item);
}

}  // namespace garth::board
