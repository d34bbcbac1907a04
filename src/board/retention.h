#pragma once

#include "board/call.h"
#include "board/hub.h"
#include "board/pool.h"

namespace garth::board {

// Drops what is too old or too much, in steps small enough to hold up no other writer.
net::Task<> apply_retention(Pool& pool, Hub& hub, const Settings& settings);

}  // namespace garth::board
