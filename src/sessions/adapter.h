#pragma once

// Turns a hook's payload into sessionpipe's events. The payload may be anything.

#include <optional>
#include <string>
#include <vector>

#include "sessions/harness.h"
#include "spool/job.h"

namespace garth::sessions {

// An event's type and data, before redaction.
struct Draft {
  std::string type;
  json::object data;
};

// What one call of a hook says.
struct Hearing {
  std::string session;
  Meaning meaning = Meaning::kBeat;
  std::vector<Draft> events;
  json::object facts;  // For the session block.
  std::string transcript;
  std::string subagent;
  std::string prompt;
  std::string reply;
  std::string gist;  // Of a tool's input.
};

// Codex's file for a thread, or "".
using FindRollout = std::function<std::string(std::string_view thread)>;

// Empty if it tells of no session.
std::optional<Hearing> hear(const spool::Job& job, const FindRollout& find_rollout);

// The command, path or the like that stands for a tool's input.
std::string input_in_short(const json::value& input);

// In the form that sessionpipe allows.
std::string tool_name(std::string_view name);

// The files that a tool of that name writes, given this input.
std::vector<std::string> paths_written(std::string_view tool, const json::value& input);

}  // namespace garth::sessions
