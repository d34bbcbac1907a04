#pragma once

// The board's page, compiled in.

#include <span>
#include <string_view>

namespace garth::page {

struct Asset {
  std::string_view name, content_type, bytes;
};

std::span<const Asset> assets();

}  // namespace garth::page
