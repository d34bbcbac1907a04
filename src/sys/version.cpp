#include "sys/version.h"

#include <vector>

#include "sys/text.h"

namespace garth::sys {
namespace {

std::vector<unsigned> numbers_of(std::string_view version) {
  std::vector<unsigned> numbers;
  for (const std::string_view part : split(version, '.')) {
    const auto number = parse_number<unsigned>(part);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

std::string_view version() {
  return GARTH_VERSION;
}

bool is_newer(std::string_view version, std::string_view than) {
  return !numbers_of(than).empty() && numbers_of(version) > numbers_of(than);
}

}  // namespace garth::sys
