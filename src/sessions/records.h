#pragma once

// What the records of each agent's transcript say. They may be anything.

#include <string>
#include <vector>

#include "sessions/harness.h"

namespace garth::sessions {

struct Speech {
  bool is_users = false;
  std::string text;
  std::int64_t time_ms = 0;  // 0: unknown.
};

struct Reading {
  std::vector<Speech> speeches;
  json::object facts;  // For the session block.
  std::string id;
  std::string version;
  std::int64_t first_ms = 0;
  std::int64_t last_ms = 0;
  bool is_subagents = false;
};

std::int64_t time_of_record(const json::value& record);
void read_record(std::string_view harness, const json::value& record, Reading& reading);

// The line that tells an agent where a message came from, with the message.
std::string framed(std::string_view receiver, std::string_view text);

}  // namespace garth::sessions
