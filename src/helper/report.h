#pragma once

#include <string>
#include <vector>

namespace garth::helper {

// The hook of an agent on the host: STATE HARNESS EVENT [PAYLOAD]. It never fails, and prints only what the
// daemon has verified, or what the harness must have.
void report(const std::vector<std::string>& words) noexcept;

}  // namespace garth::helper
