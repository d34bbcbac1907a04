#include "sessions/home.h"

#include <fcntl.h>

#include <algorithm>

#include "store/project.h"
#include "sys/folder_walk.h"
#include "sys/text.h"

namespace garth::sessions {

Home::Home(const sys::Folders& folders, const Environment& environment, const Path& box)
    : folders_(folders), environment_(environment), is_boxes_(!box.empty()) {
  try {
    if (is_boxes_) root_.emplace(store::Project(folders.state, box).home());
  } catch (const std::exception&) {
    return;  // Its home was not kept.
  }
}

sys::Fd Home::open(const Path& path, int flags) const {
  flags |= O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  if (!path.is_absolute() || path.native().contains('\0')) return {};
  if (!is_boxes_) return sys::Fd(::open(path.c_str(), flags));
  for (const Path& home : {folders_.home, folders_.home_spelled}) {
    if (root_ && sys::is_within(path, home)) return root_->open(path.lexically_relative(home), flags);
  }
  return {};
}

sys::Fd Home::open(const Path& file) const {
  sys::Fd opened = open(file, 0);
  struct stat status{};
  return ::fstat(opened.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(opened) : sys::Fd();
}

std::string Home::read(const Path& file) const {
  constexpr std::size_t kMostBytes = std::size_t{32} << 20;
  try {
    const sys::Fd opened = open(file);
    return opened ? sys::read_all(opened.get(), kMostBytes, "it") : "";
  } catch (const std::exception&) {
    return {};
  }
}

std::vector<Path> Home::files_under(const Path& folder, int depth,
                                    std::initializer_list<std::string_view> endings) const {
  constexpr std::size_t kMostFiles = 100'000;
  std::vector<Path> files;
  for (const sys::Entry& entry : sys::list_entries(open(folder, O_DIRECTORY).get())) {
    if (files.size() >= kMostFiles) break;
    if (std::ranges::any_of(endings, [&](std::string_view ending) { return entry.name.ends_with(ending); })) {
      files.push_back(folder / entry.name);
    } else if (entry.kind != sys::EntryKind::kOther && depth > 0) {
      std::ranges::move(files_under(folder / entry.name, depth - 1, endings), std::back_inserter(files));
    }
  }
  return files;
}

Path Home::moved(std::string_view variable, const Path& usual) const {
  const Path folder = sys::variable(environment_, variable);
  return !is_boxes_ && folder.is_absolute() ? sys::normalized(folder) : path() / usual;
}

std::vector<Path> Home::claude_folders() const {
  std::vector<Path> folders{path() / ".claude"};
  if (is_boxes_) return folders;
  for (const auto& name : sys::list_dir(path())) {
    if (name.starts_with(".claude-") &&
        (sys::is_directory(path() / name / "projects") || sys::exists(path() / name / "settings.json")))
      folders.push_back(path() / name);
  }
  if (!contains(folders, claude_folder())) folders.push_back(claude_folder());
  return folders;
}

Path Home::codex_folder() const {
  return moved("CODEX_HOME", ".codex");
}

Path Home::devin_settings() const {
  return moved("XDG_CONFIG_HOME", ".config") / "devin/config.json";
}

Path Home::devin_store() const {
  return moved("XDG_DATA_HOME", ".local/share") / "devin/cli/sessions.db";
}

}  // namespace garth::sessions
