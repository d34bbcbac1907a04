#pragma once

// Every secret that the board hands out. Only its hash is stored.

#include "board/sql.h"

namespace garth::board {

namespace token {

constexpr std::string_view kBrowser = "browser";  // Its subject is the key that signed it in.
constexpr std::string_view kSink = "sink";        // Its subject is its machine, if it has one.
constexpr std::string_view kMachine = "machine";
constexpr std::string_view kInvitation = "invitation";  // With no account, to make one.
constexpr std::string_view kChallenge = "challenge";

}  // namespace token

struct Token {
  std::string id;
  std::string account;
  std::string kind;
  std::string name;
  std::string subject;
  std::int64_t expires_ms = INT64_MAX;
};

// Fills in its id, and returns the secret.
std::string issue(Sql& sql, Token& token);

// Empty unless it is in force, and of that kind.
std::optional<Token> look_up(Sql& sql, std::string_view secret, std::string_view kind);

// The same, and only once.
std::optional<Token> spend(Sql& sql, std::string_view secret, std::string_view kind);

}  // namespace garth::board
