#include "board/signatures.h"

#include "control/fields.h"

namespace garth::board {

std::optional<control::Key> key_of(Sql& sql, std::string_view account, std::string_view id) {
  const auto row = sql.row("SELECT record FROM keys WHERE id = ?1 AND account = ?2", id, account);
  return row ? control::Key::parse(net::parse_json(row->at(0))) : std::nullopt;
}

bool is_from_our_page(const Call& call, const json::value& signature) {
  const auto client = control::bytes_in(net::member(signature, "cd"));
  return !client || net::text_at(net::parse_json(*client), "origin") == call.settings.origin;
}

bool has_signed(const Call& call, const json::value& signature, const control::Key& key,
                std::string_view purpose, std::string_view text) {
  return is_from_our_page(call, signature) &&
         control::answers(signature, key, {.purpose = purpose, .text = text, .rp_id = call.settings.rp_id});
}

}  // namespace garth::board
