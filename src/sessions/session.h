#pragma once

#include <string>
#include <vector>

#include "sessions/harness.h"

namespace garth::sessions {

struct Turn {
  bool is_open = false;
  bool is_steered = false;     // Its reply goes back to a receiver.
  bool awaits_prompt = false;  // The daemon began it, and the agent's hook has yet to say so.
  bool is_narrated = false;    // The daemon tells of its tools and its end, and the hooks are not heeded.
  bool is_settled = false;     // It has ended, and a hook that says so now is late.
  std::string id;
  std::string prompt;
  std::int64_t started_ms = 0;
  std::int64_t progress_ms = 0;
  std::vector<std::string> failed_calls;  // The last few.
};

struct Attention {
  std::string id;
  std::string subagent;
  std::int64_t approval = 0;  // In the box's queue.
  json::object data;
};

// What garth remembers of a session. Its texts are redacted.
struct Session {
  std::string harness;
  std::string id;
  std::string own_id;  // The agent's. Another only for a session that a command started.
  std::string box;     // The checkout in whose box it began. Empty for the host.
  std::string folder;
  std::string version;
  json::object facts;
  std::int64_t seq = 0;
  std::int64_t started_ms = 0;
  std::int64_t last_ms = 0;
  std::int64_t beat_ms = 0;  // Of its last event that every tier gets.
  std::int64_t turns = 0;
  std::string transcript;
  std::int64_t offset = 0;
  Turn turn;
  std::vector<Attention> attentions;
  std::vector<std::string> holders;  // Marks of the processes that have had it open.
  std::int64_t holder_seen_ms = 0;
  std::string reply;  // Of the last turn that was steered.
  std::string level;  // These two are what its start asked for.
  std::string model;
  std::string fork;  // The id of the copy that takes its messages.
  bool is_forgotten = false;

  Reference reference() const { return {harness, id}; }
  bool is_held() const;
  const Attention* attention(std::string_view attention_id) const;
};

}  // namespace garth::sessions
