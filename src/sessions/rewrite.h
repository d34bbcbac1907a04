#pragma once

// A change to a file of the person's that can be taken back to the byte.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sys/files.h"

namespace garth::sessions {

class Rewrite {
 public:
  // Gives the text with garth's part, or without it. It returns the same text when that is so already.
  using Edit = std::function<std::string(const std::string& text, bool with_ours)>;

  // What taking our part out would not bring back, such as an empty list or the file's absence, is kept in
  // the folder `notes`.
  Rewrite(Path path, const Path& notes, const Edit& edit, bool with_ours);

  const Path& path() const { return path_; }
  bool is_needed() const { return before_ != after_; }
  std::string text() const { return after_.value_or(""); }

  // Keeps the file's mode, and any link to it.
  void apply() const;

 private:
  Path path_;
  Path real_;
  Path note_;
  bool with_ours_;
  std::optional<std::string> before_;
  std::optional<std::string> after_;
  std::vector<std::string> to_note_;
};

}  // namespace garth::sessions
