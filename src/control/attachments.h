#pragma once

#include "control/order.h"
#include "sys/box_dir.h"

namespace garth::control {

// Fetches a command's files into the session's folder, and returns the lines that tell the agent of them.
// Throws, naming the file, and then leaves nothing.
net::Task<std::string> save_attachments(const Order& order, const sys::BoxDir& folder);

// For a message that no agent has had.
void remove_attachments(const Command& command, const sys::BoxDir& folder);

}  // namespace garth::control
