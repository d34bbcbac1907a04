#pragma once

#include "board/call.h"
#include "control/keys.h"

namespace garth::board {

// Empty if it is not stored.
std::optional<control::Key> key_of(Sql& sql, std::string_view account, std::string_view id);

// Whether that key signed `text` for this purpose: a passkey, on this board's own page and no other of its
// host's.
bool has_signed(const Call& call, const json::value& signature, const control::Key& key,
                std::string_view purpose, std::string_view text);

bool is_from_our_page(const Call& call, const json::value& signature);

}  // namespace garth::board
