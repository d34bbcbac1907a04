#pragma once

#include <string>

namespace garth::cli {

// Prints it on stderr, for a phone's camera, if that is a terminal.
void show_qr_code(const std::string& text);

}  // namespace garth::cli
