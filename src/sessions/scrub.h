#pragma once

#include "sessions/tiers.h"

namespace garth::sessions {

// Without secrets, and without people if the view hides them. Do this before a value becomes JSON text, whose
// escapes could hide a secret from the rules.
json::value scrubbed(const json::value& value, const View& view = {});

// What stands for the machine's name where people are hidden.
std::string hidden_machine_name(std::string_view name);

}  // namespace garth::sessions
