#pragma once

// garth's hooks in the settings of the agents on the host.

#include "sessions/harness.h"
#include "sessions/home.h"
#include "sessions/rewrite.h"

namespace garth::sessions {

struct HookFile {
  const Harness* harness;
  Path path;
  bool is_in_use;  // The agent has been run here, or is on PATH.
};

std::vector<HookFile> hook_files(const Home& home, const Environment& environment);

// What must change for the file to have exactly these hooks of garth's: with an empty `helper`, none. Throws,
// saying why, if it can't be edited.
std::vector<Rewrite> plan_hooks(const HookFile& file, const Path& helper, const Path& state);

}  // namespace garth::sessions
