#pragma once

#include <string>
#include <vector>

#include "sys/files.h"

namespace garth::daemon {

// Notices when a newer garth has been installed in place of the running one.
class Upgrade {
 public:
  Upgrade();

  bool is_ready();

  // Becomes the new program, with the same arguments.
  [[noreturn]] void restart() const;

 private:
  Path program_;
  std::string signature_;
  bool is_ready_ = false;
};

}  // namespace garth::daemon
