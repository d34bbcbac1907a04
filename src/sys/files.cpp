#include "sys/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <deque>

#include "sys/box_dir.h"
#include "sys/error.h"
#include "sys/folder_walk.h"
#include "sys/text.h"

namespace garth::sys {
namespace {

Fd lock(const Path& path, int how) {
  Fd file(check(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open {}", path.native()));
  const int result = retry_interrupted([&] { return ::flock(file.get(), how); });
  if (result < 0 && errno == EWOULDBLOCK) return {};
  check(result, "lock {}", path.native());
  return file;
}

}  // namespace

std::optional<std::string> read_file(const Path& path, std::size_t limit) {
  // A box can leave a pipe where a file is expected, and opening that would wait for ever.
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  struct stat status{};
  check(file ? ::fstat(file.get(), &status) : -1, "open {}", path.native());
  if (S_ISFIFO(status.st_mode))
    fail("{} is a pipe; remove it, or put a file in its place", inert(path.native()));
  return read_all(file.get(), limit, path.native());
}

void replace_file(const Path& path, std::string_view content) {
  BoxDir(path.parent_path()).replace_file(path.filename(), content, 0600, Durability::kSynced);
}

void write_existing_file(const Path& path, std::string_view content) {
  const Fd file(check(::open(path.c_str(), O_WRONLY | O_CLOEXEC), "open {}", path.native()));
  check(::write(file.get(), content.data(), content.size()), "write {}", path.native());
}

void make_private_dirs(const Path& path) {
  if (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return;
  if (errno == ENOENT && path.has_relative_path()) {
    make_private_dirs(path.parent_path());
    if (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return;
  }
  check(-1, "make the folder {}", path.native());
}

void remove_tree(const Path& path) {
  if (link_status_of(path)) BoxDir(path.parent_path()).remove_tree(path.filename());
}

std::vector<std::string> list_dir(const Path& path) {
  return names_of(list_entries(path));
}

std::optional<struct stat> status_of(const Path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::optional<struct stat> link_status_of(const Path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool exists(const Path& path) {
  return status_of(path).has_value();
}

bool is_directory(const Path& path) {
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode);
}

bool is_program(const Path& path) {
  const auto status = status_of(path);
  return status && S_ISREG(status->st_mode) && (status->st_mode & 0111) != 0;
}

std::optional<Path> link_target(const Path& path) {
  std::array<char, PATH_MAX> target;  // NOLINT(*-member-init): readlink fills what is used.
  const auto size = ::readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return Path(std::string_view(target.data(), static_cast<std::size_t>(size)));
}

Path normalized(const Path& path) {
  const Path normal = path.lexically_normal();
  return normal.has_filename() || !normal.has_relative_path() ? normal : normal.parent_path();
}

bool is_within(const Path& path, const Path& folder) {
  const std::string& inner = path.native();
  const std::string& outer = folder.native();
  if (outer.empty() || !inner.starts_with(outer)) return false;
  return inner.size() == outer.size() || outer.back() == '/' || inner[outer.size()] == '/';
}

Resolution resolve(const Path& path) {
  constexpr std::size_t kMostLinks = 40;
  Resolution result{.real = "/", .links = {}};
  const Path absolute = std::filesystem::absolute(path);
  std::deque<Path> pending(absolute.begin(), absolute.end());
  while (!pending.empty()) {
    const Path part = std::move(pending.front());
    pending.pop_front();
    if (part.empty() || part == ".") continue;
    if (part == "/" || part == "..") {
      result.real = part == "/" ? part : result.real.parent_path();
      continue;
    }
    Path next = result.real / part;
    const auto target = link_target(next);
    if (target && result.links.size() < kMostLinks) {
      result.links.push_back(std::move(next));
      pending.insert(pending.begin(), target->begin(), target->end());
    } else {
      if (target || errno != EINVAL) result.exists = false;
      result.real = std::move(next);
    }
  }
  return result;
}

Fd try_lock(const Path& path) {
  return lock(path, LOCK_EX | LOCK_NB);
}

Fd wait_for_lock(const Path& path) {
  return lock(path, LOCK_EX);
}

Fd wait_for_shared_lock(const Path& path) {
  return lock(path, LOCK_SH);
}

Fd temporary_file(const Path& folder) {
  std::string name = folder / ".temporary-XXXXXX";
  Fd file(check(::mkostemp(name.data(), O_CLOEXEC), "make a file in {}", folder.native()));
  ::unlink(name.c_str());
  return file;
}

}  // namespace garth::sys
