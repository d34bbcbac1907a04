#include "board/tokens.h"

#include "net/digest.h"
#include "sys/clock.h"

namespace garth::board {
namespace {

std::optional<Token> token_by(Sql& sql, const char* statement, std::string_view secret,
                              std::string_view kind) {
  const auto row = sql.row(statement, net::sha256_hex(secret), kind, sys::now_ms());
  if (!row) return std::nullopt;
  return Token{.id = row->at(0),
               .account = row->at(1),
               .kind = std::string(kind),
               .name = row->at(2),
               .subject = row->at(3)};
}

}  // namespace

std::string issue(Sql& sql, Token& token) {
  std::string secret = "garth_" + net::random_hex(24);
  token.id = "t_" + net::random_hex(8);
  sql.rows("INSERT INTO tokens VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", net::sha256_hex(secret), token.id,
           token.account, token.kind, token.name, token.subject, sys::now_ms(), token.expires_ms);
  return secret;
}

std::optional<Token> look_up(Sql& sql, std::string_view secret, std::string_view kind) {
  return token_by(
      sql, "SELECT id, account, name, subject FROM tokens WHERE hash = ?1 AND kind = ?2 AND expires_ms > ?3",
      secret, kind);
}

std::optional<Token> spend(Sql& sql, std::string_view secret, std::string_view kind) {
  return token_by(sql,
                  "DELETE FROM tokens WHERE hash = ?1 AND kind = ?2 AND expires_ms > ?3 RETURNING id, "
                  "account, name, subject",
                  secret, kind);
}

}  // namespace garth::board
