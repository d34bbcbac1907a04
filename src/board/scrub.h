#pragma once

#include "board/sql.h"

namespace garth::board {

// What this transaction deletes must not stay in SQLite's write-ahead log.
void scrub_after_commit(Sql& sql);

}  // namespace garth::board
