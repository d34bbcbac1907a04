#pragma once

#include <string>
#include <vector>

#include "box/reach.h"

namespace garth::daemon {

// This program by the path that it was called by, which may be a link that an upgrade will swap.
Path called_program(const Path& state);

// Notices when a newer garth has been installed in place of the running one.
class Upgrade {
 public:
  explicit Upgrade(const Path& state);

  bool is_ready();

  // Becomes the new program, with the same arguments.
  [[noreturn]] void restart() const;

 private:
  box::Reach reach_;
  Path program_;
  std::string signature_;
  bool is_ready_ = false;
};

}  // namespace garth::daemon
