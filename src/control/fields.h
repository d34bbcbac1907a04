#pragma once

// The forms of sessionpipe's fields.

#include "net/json.h"

namespace garth::control {

using net::has;
using net::member;
using net::whole_number_in;

bool has_only(const boost::json::value& value, std::span<const std::string_view> keys);

// Lengths are in units of UTF-16.
bool is_text(const boost::json::value& value, std::size_t least, std::size_t most);
bool is_base64url(std::string_view text, std::size_t least, std::size_t most);
std::optional<std::string> bytes_in(const boost::json::value& value);

}  // namespace garth::control
