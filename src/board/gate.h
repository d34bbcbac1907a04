#pragma once

// What a machine's last hello says that it can take.

#include "control/command.h"
#include "net/json.h"

namespace garth::board {

// Why it would ignore or misread part of the command, as one of 0.9.0 does. Empty if it would not.
std::string_view why_too_old(const json::value& hello, const control::Command& command);

// Why it has not offered what the command asks for. Empty if it has.
std::string_view why_not_offered(const json::value& hello, const control::Command& command);

bool takes_device_keys(const json::value& hello);

}  // namespace garth::board
