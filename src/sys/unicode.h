#pragma once

// For valid UTF-8 that another party measures or compares as JavaScript does.

#include <string>
#include <string_view>

namespace garth {

std::size_t utf16_length(std::string_view text);

// With an ellipsis in place of its end, or of its start, if it is longer than that.
std::string cut_end(std::string_view text, std::size_t units);
std::string cut_start(std::string_view text, std::size_t units);

// Whether it has nothing but white space.
bool is_blank(std::string_view text);

// In NFC.
std::string composed(std::string_view text);

std::string unicode_lowercase(std::string_view text);

}  // namespace garth
