#pragma once

#include <string>
#include <vector>

namespace garth::helper {

// Runs a program in the background, and again whenever it crashes. Returns at once.
int supervise(const std::vector<std::string>& argv);

}  // namespace garth::helper
