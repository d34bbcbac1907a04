// Usage: redactor FILE BYTES
// Redacts the file as texts of so many bytes, and prints the seconds that this took.

#include <chrono>
#include <exception>
#include <string>

#include <fmt/core.h>

#include "redact/secrets.h"
#include "sys/files.h"

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const std::string all = garth::sys::read_file(argv[1], SIZE_MAX).value_or("");
  const std::size_t each = std::stoul(argv[2]);
  std::size_t left = 0;
  const auto began = std::chrono::steady_clock::now();
  for (std::size_t at = 0; at < all.size(); at += each)
    left += garth::redact::secrets(std::string_view(all).substr(at, each)).size();
  fmt::print("{}\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
  return left > 0 ? 0 : 1;
} catch (const std::exception&) {
  return 1;
}
