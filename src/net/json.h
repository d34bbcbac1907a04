#pragma once

// Reading JSON from others, where any member may be absent or of any type.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace garth {
namespace json = boost::json;
}

namespace garth::net {

// Null for text that is not JSON.
json::value parse_json(std::string_view text);

// The same, for what an agent wrote: it may be deep, and have stray bytes or half of a character.
json::value parse_loose_json(std::string_view text, const json::storage_ptr& storage = {});

bool has(const json::value& value, std::string_view key);

// These are null, empty or false unless `value` is an object with such a member.
const json::value& member(const json::value& value, std::string_view key);
std::string_view text_at(const json::value& value, std::string_view key);
std::span<const json::value> items_at(const json::value& value, std::string_view key);
bool is_true_at(const json::value& value, std::string_view key);

// As JavaScript has numbers, so 1.0 is whole.
std::optional<double> number_in(const json::value& value);
std::optional<std::int64_t> whole_number_in(const json::value& value);
std::optional<std::int64_t> whole_number_at(const json::value& value, std::string_view key);

// A string as it is, and anything else as JSON.
std::string as_text(const json::value& value);

// Leaves the member out if `text` is empty.
void put_text(json::object& object, std::string_view key, std::string_view text);

}  // namespace garth::net
