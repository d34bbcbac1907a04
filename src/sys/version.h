#pragma once

#include <string_view>

namespace garth::sys {

std::string_view version();

// Of numbers with dots between them. False if either is anything else.
bool is_newer(std::string_view version, std::string_view than);

}  // namespace garth::sys
