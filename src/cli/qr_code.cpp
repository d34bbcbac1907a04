#include "cli/qr_code.h"

#include <unistd.h>

#include <array>
#include <qrcodegen/qrcodegen.hpp>

#include "sys/fd.h"

namespace garth::cli {

void show_qr_code(const std::string& text) {
  constexpr std::size_t kLongest = 400;
  constexpr int kMargin = 2;
  constexpr auto kHalves = std::to_array<std::string_view>({" ", "\u2580", "\u2584", "\u2588"});
  if (::isatty(STDERR_FILENO) == 0 || text.size() > kLongest) return;
  const auto code = qrcodegen::QrCode::encodeText(text.c_str(), qrcodegen::QrCode::Ecc::LOW);
  std::string picture;
  for (int y = -kMargin; y < code.getSize() + kMargin; y += 2) {
    picture += "  \x1b[30;107m";  // Black on white, whatever the terminal's own colours.
    for (int x = -kMargin; x < code.getSize() + kMargin; ++x)
      picture += kHalves.at((code.getModule(x, y) ? 1 : 0) + (code.getModule(x, y + 1) ? 2 : 0));
    picture += "\x1b[0m\n";
  }
  sys::write_all(STDERR_FILENO, picture);
}

}  // namespace garth::cli
