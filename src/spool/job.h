#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sys/environment.h"
#include "sys/files.h"

namespace garth::spool {

// The harness of a box's own session, whose jobs only its supervisor makes.
constexpr std::string_view kBoxHarness = "garth";

// One call of an agent's hook, not yet read.
struct Job {
  std::int64_t time_ms = 0;
  std::string harness;
  std::string event;
  Path box;            // The checkout whose box it came from. Empty for the host.
  std::string holder;  // The mark of the agent's process.
  Environment variables;
  std::string payload;

  std::string packed() const;
  static Job unpacked(std::string_view bytes);

  // Whether its hook can bring the agent a message, or the answer to a permission prompt.
  bool can_be_answered() const;
};

// Those of a hook's variables that say something of its session.
Environment session_variables(const Environment& environment);

}  // namespace garth::spool
