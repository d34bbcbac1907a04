#pragma once

#include <span>
#include <string>

#include "sys/files.h"

namespace garth::sessions {

// Adds lines to a file, following no link. They are on the disk when this returns. What an earlier try wrote
// of them, before a crash or a full disk, is left out.
void append_lines(const Path& file, std::span<const std::string> lines);

}  // namespace garth::sessions
