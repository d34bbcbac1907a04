#pragma once

// How an item of the approval queue travels as an attention.

#include <string>

#include "net/digest.h"
#include "net/json.h"

namespace garth::sessions {

constexpr std::string_view kApprovalPrefix = "garth-";

// Whoever signs this id has signed exactly this text. Without the salt it tells nothing of the text.
inline std::string approval_id(std::string_view salt, std::string_view text) {
  return std::string(kApprovalPrefix) + net::sha256_hex(std::string(salt).append("\n").append(text));
}

// Of the data of an attention.needed.
inline bool shows_what_is_asked(const json::value& data) {
  return net::text_at(data, "attention_id") ==
         approval_id(net::text_at(data, "garth_salt"), net::text_at(data, "garth_text"));
}

}  // namespace garth::sessions
