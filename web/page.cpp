#include "page.h"

#include <array>

namespace garth::page {
namespace {

using namespace std::string_view_literals;

#include "assets.inc"

}  // namespace

std::span<const Asset> assets() {
  return kAssets;
}

}  // namespace garth::page
