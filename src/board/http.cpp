#include "board/http.h"

#include <algorithm>

#include "net/encoding.h"
#include "sys/text.h"

namespace garth::board {
namespace {

std::string_view value_in(std::string_view pairs, char separator, std::string_view name) {
  for (std::string_view pair : split(pairs, separator)) {
    pair = trimmed(pair);
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
      return pair.substr(name.size() + 1);
  }
  return {};
}

}  // namespace

std::string Request::query(std::string_view name) const {
  const auto mark = head.target.find('?');
  if (mark == std::string::npos) return {};
  std::string text(value_in(std::string_view(head.target).substr(mark + 1), '&', name));
  std::ranges::replace(text, '+', ' ');
  text = net::percent_decoded(text);
  require_form(text.size() <= 1024 && net::parse_json(json::serialize(std::string_view(text))).is_string(),
               "The query is too long, or is not UTF-8.");
  return text;
}

std::string_view Request::cookie(std::string_view name) const {
  return value_in(head.fields.get("cookie"), ';', name);
}

std::string_view Request::bearer() const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view header = head.fields.get("authorization");
  return equals_ignoring_case(header.substr(0, kScheme.size()), kScheme)
             ? trimmed(header.substr(kScheme.size()))
             : "";
}

Response Refusal::response(json::object more) const {
  more["reason"] = reason_;
  more["detail"] = what();
  Response response = reply(status_, more);
  if (status_ == 429 || status_ == 503) response.fields.set("Retry-After", "2");
  return response;
}

}  // namespace garth::board
