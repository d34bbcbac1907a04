#pragma once

#include "sessions/chronicle.h"

namespace garth::sessions {

// Finds the sessions that agents have kept since then, on the host and in boxes, and tells one sink of them.
// Returns how many.
std::int64_t backfill(const Desk& desk, std::string_view sink, std::int64_t since_ms);

}  // namespace garth::sessions
