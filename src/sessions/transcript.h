#pragma once

// Reads a bounded part of a session's transcript. One that is missing or spoiled reads as empty.

#include "sessions/home.h"
#include "sessions/records.h"
#include "sessions/session.h"

namespace garth::sessions {

struct Excerpt : Reading {
  std::int64_t end = 0;  // The offset to go on from.
  std::int64_t modified_ms = 0;
  bool is_whole = false;
};

// From the session's offset, up to the first record that is later than `until_ms`.
Excerpt read_since_offset(const Home& home, const Session& session, std::int64_t until_ms);

// Its start and its end, which have what names a session.
Excerpt survey(const Home& home, const Session& session);

// The ids of the sessions in Devin's store that were used since then.
std::vector<std::string> devins_sessions(const Home& home, std::int64_t since_ms);

}  // namespace garth::sessions
