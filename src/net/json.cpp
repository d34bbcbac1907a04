#include "net/json.h"

#include <algorithm>
#include <cmath>

#include <boost/json/parse.hpp>

namespace garth::net {
namespace {

// JavaScript writes half of a character as an escape, which is no valid JSON.
std::string without_surrogates(std::string text) {
  for (auto at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    if (at + 6 <= text.size() && text.compare(at, 3, "\\ud") == 0 && text[at + 3] >= '8')
      text.replace(at, 6, "\\ufffd");
  }
  return text;
}

}  // namespace

json::value parse_json(std::string_view text) {
  boost::system::error_code error;
  return json::parse(text, error);
}

json::value parse_loose_json(std::string_view text, const json::storage_ptr& storage) {
  json::parse_options options;
  options.max_depth = 512;
  options.allow_invalid_utf8 = true;
  boost::system::error_code error;
  json::value parsed = json::parse(text, error, storage, options);
  return error ? json::parse(without_surrogates(std::string(text)), error, storage, options)
               : std::move(parsed);
}

bool has(const json::value& value, std::string_view key) {
  return value.is_object() && value.get_object().contains(key);
}

const json::value& member(const json::value& value, std::string_view key) {
  static const json::value kAbsent;
  const json::value* found = value.is_object() ? value.get_object().if_contains(key) : nullptr;
  return found != nullptr ? *found : kAbsent;
}

std::string_view text_at(const json::value& value, std::string_view key) {
  const json::string* text = member(value, key).if_string();
  return text != nullptr ? std::string_view(*text) : std::string_view();
}

std::span<const json::value> items_at(const json::value& value, std::string_view key) {
  const json::array* items = member(value, key).if_array();
  return items != nullptr ? std::span(items->data(), items->size()) : std::span<const json::value>();
}

bool is_true_at(const json::value& value, std::string_view key) {
  return member(value, key) == json::value(true);
}

std::optional<double> number_in(const json::value& value) {
  if (!value.is_number() || !std::isfinite(value.to_number<double>())) return std::nullopt;
  return value.to_number<double>();
}

std::optional<std::int64_t> whole_number_in(const json::value& value) {
  constexpr double kLargestExact = 9007199254740992.0;
  const auto number = number_in(value);
  if (!number || *number != std::trunc(*number)) return std::nullopt;
  return static_cast<std::int64_t>(std::clamp(*number, -kLargestExact, kLargestExact));
}

std::optional<std::int64_t> whole_number_at(const json::value& value, std::string_view key) {
  return whole_number_in(member(value, key));
}

std::string as_text(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

void put_text(json::object& object, std::string_view key, std::string_view text) {
  if (!text.empty()) object[key] = text;
}

}  // namespace garth::net
