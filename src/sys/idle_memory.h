#pragma once

namespace garth::sys {

// For a process that will sleep for long. Frees spare heap, and unmaps code and constants, which come back
// from their files when they are next used.
void give_back_memory();

}  // namespace garth::sys
