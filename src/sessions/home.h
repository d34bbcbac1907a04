#pragma once

// Where agents keep their own files: in the person's home, or in a box's.

#include <optional>
#include <string>
#include <vector>

#include "sys/box_dir.h"
#include "sys/folders.h"

namespace garth::sessions {

class Home {
 public:
  // `box` is a checkout, or empty for the host.
  Home(const sys::Folders& folders, const Environment& environment, const Path& box);

  bool is_boxes() const { return is_boxes_; }
  const Path& path() const { return folders_.home; }

  // Paths are as the agent has them. One from a box opens nothing outside that box's home, and follows no
  // link. Empty unless it is a plain file.
  sys::Fd open(const Path& file) const;
  std::string read(const Path& file) const;

  // Those with one of the endings, up to so many folders down.
  std::vector<Path> files_under(const Path& folder, int depth,
                                std::initializer_list<std::string_view> endings) const;

  // Claude Code has one for each account.
  std::vector<Path> claude_folders() const;
  Path claude_folder() const { return moved("CLAUDE_CONFIG_DIR", ".claude"); }
  Path codex_folder() const;
  Path gemini_folder() const { return path() / ".gemini"; }
  Path devin_settings() const;
  Path devin_store() const;

 private:
  sys::Fd open(const Path& path, int flags) const;
  Path moved(std::string_view variable, const Path& usual) const;

  const sys::Folders& folders_;
  const Environment& environment_;
  bool is_boxes_;
  std::optional<sys::BoxDir> root_;
};

}  // namespace garth::sessions
