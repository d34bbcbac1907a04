#include "daemon/upgrade.h"

#include <unistd.h>

#include "sys/child.h"
#include "sys/error.h"
#include "sys/folder_walk.h"
#include "sys/signals.h"
#include "sys/text.h"
#include "sys/version.h"

namespace garth::daemon {
namespace {

std::string signature_at(const Path& program) {
  const auto status = sys::status_of(program);
  return status ? sys::signature_of(*status) : "";
}

}  // namespace

Upgrade::Upgrade() : program_(sys::own_executable()), signature_(signature_at(program_)) {}

bool Upgrade::is_ready() {
  const std::string now = signature_at(program_);
  if (std::exchange(signature_, now) == now) return is_ready_;
  is_ready_ = false;
  if (!sys::is_program(program_)) return false;
  const sys::Outcome said = sys::run({.argv = {program_, "--version"}, .timeout_ms = 5000});
  is_ready_ = said.status == 0 && sys::is_newer(split(trimmed(said.out), ' ').back(), sys::version());
  return is_ready_;
}

void Upgrade::restart() const {
  const std::string line = sys::read_file("/proc/self/cmdline").value_or("");
  const auto words = split(line, '\0');
  const std::vector<std::string> argv(words.begin(), words.end() - 1);
  sys::reset_signals();
  ::execv(program_.c_str(), sys::c_strings(argv).data());
  fail("can't start the newer {}", program_.native());
}

}  // namespace garth::daemon
