#pragma once

#include "sessions/tiers.h"

namespace garth::sessions {

// Without secrets, and without people if the view hides them. Do this before a value becomes JSON text, whose
// escapes could hide a secret from the rules.
json::value scrubbed(const json::value& value, const View& view = {});

}  // namespace garth::sessions
