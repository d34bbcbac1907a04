#pragma once

#include <expected>
#include <vector>

#include "control/keys.h"
#include "sessions/harness.h"

namespace garth::control {

// `code` goes on the wire.
struct Refusal {
  std::string_view code;
  std::string why;
};

struct Attachment {
  std::string name;  // In NFC, and safe in a folder.
  std::string type;
  std::int64_t size = 0;
  std::string sha256;  // In base64url.
};

// What its kind does not carry is empty.
struct Command {
  std::string machine;
  std::string kind;
  sessions::Reference session;
  std::string nonce;
  std::int64_t issued_ms = 0;
  std::string note;

  std::string text;
  std::vector<Attachment> files;
  std::string folder;
  std::string permission;
  std::string model;
  std::string attention;
  std::string decision;
  std::optional<Key> key;
  std::string key_name;
};

// Checks only its form.
std::expected<Command, Refusal> parse_command(std::string_view text);

}  // namespace garth::control
