#include "sys/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "sys/error.h"

namespace garth::sys {

void Fd::reset(int fd) {
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {.read = Fd(ends[0]), .write = Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd duplicate(int fd) {
  return Fd(check(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "copy a descriptor"));
}

void set_nonblocking(int fd) {
  check(::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK), "make a descriptor non-blocking");
}

bool wait_readable(int fd, int timeout_ms) {
  pollfd watch{.fd = fd, .events = POLLIN, .revents = 0};
  return retry_interrupted([&] { return ::poll(&watch, 1, timeout_ms); }) > 0;
}

std::string read_all(int fd, std::size_t limit, std::string_view what) {
  std::string text;
  for (std::size_t used = 0;;) {
    // Only when full: a pipe gives little at a time, and each growth fills what it adds.
    if (used == text.size()) text.resize(std::max<std::size_t>(2048, used * 2));
    const auto got = check(retry_interrupted([&] { return ::read(fd, &text[used], text.size() - used); }),
                           "read {}", what);
    used += static_cast<std::size_t>(got);
    if (used > limit) fail("{} is larger than the limit of {} KiB", what, limit / 1024);
    if (got > 0) continue;
    text.resize(used);
    return text;
  }
}

void write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const auto sent =
        check(retry_interrupted([&] { return ::write(fd, data.data(), data.size()); }), "write");
    data.remove_prefix(static_cast<std::size_t>(sent));
  }
}

void copy_bytes(int from, int to, std::int64_t size) {
  for (off_t offset = 0; offset < size;) {
    if (check(::sendfile(to, from, &offset, static_cast<std::size_t>(size - offset)), "copy a file") == 0)
      return;
  }
}

Fd memory_file(std::string_view content) {
  Fd file(check(::memfd_create("garth", MFD_CLOEXEC), "make a memory file"));
  write_all(file.get(), content);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string content_of(const Fd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), std::size_t{1} << 30, "a program's output");
}

void close_all_but(std::span<const int> keep) {
  std::vector<int> kept(keep.begin(), keep.end());
  std::ranges::sort(kept);
  int from = STDERR_FILENO + 1;
  for (const int fd : kept) {
    if (fd > from) check(::close_range(from, fd - 1, 0), "close inherited descriptors");
    from = std::max(from, fd + 1);
  }
  check(::close_range(from, ~0U, 0), "close inherited descriptors");
}

void silence_standard_streams() {
  const Fd null(check(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    check(::dup2(null.get(), stream), "redirect a standard stream");
  }
}

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) check(::open("/dev/null", O_RDWR), "open /dev/null");
  }
}

}  // namespace garth::sys
