#include "sessions/sink_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "sys/box_dir.h"
#include "sys/error.h"

namespace garth::sessions {

void append_lines(const Path& file, std::span<const std::string> lines) {
  const sys::Fd opened =
      sys::BoxDir("/").open(file.relative_path(), O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK, 0600);
  struct stat status{};
  check(::fstat(check(opened.get(), "open {}", file.native()), &status), "inspect {}", file.native());
  if (!S_ISREG(status.st_mode)) fail("{} is not a plain file", inert(file.native()));
  std::string text;
  for (const auto& line : lines) text.append(line) += '\n';
  std::string_view unwritten = text;
  if (!lines.empty() && status.st_size > 0) {
    std::string tail(static_cast<std::size_t>(std::min<off_t>(status.st_size, std::ssize(text))), '\0');
    check(::pread(opened.get(), tail.data(), tail.size(), status.st_size - std::ssize(tail)), "read {}",
          file.native());
    // Each line starts with its event's id, so this finds only the same batch.
    constexpr std::size_t kIdEnd = 48;
    auto start = tail.find(unwritten.substr(0, kIdEnd));
    // Or the write was cut within that id.
    if (start == std::string::npos) start = tail.rfind('\n') + 1;
    if (unwritten.starts_with(std::string_view(tail).substr(start))) {
      unwritten.remove_prefix(tail.size() - start);
    } else if (!tail.ends_with('\n')) {
      sys::write_all(opened.get(), "\n");
    }
  }
  sys::write_all(opened.get(), unwritten);
  check(::fdatasync(opened.get()), "write {}", file.native());
}

}  // namespace garth::sessions
