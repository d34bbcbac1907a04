#pragma once

#include <span>
#include <string>

#include "sys/files.h"

namespace garth::sessions {

// Adds lines to a file, following no link. They are on the disk when this returns. With `may_repeat`, those
// that a try before a crash already wrote are left out.
void append_lines(const Path& file, std::span<const std::string> lines, bool may_repeat);

}  // namespace garth::sessions
