#include "daemon/upgrade.h"

#include <sys/auxv.h>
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

Path called_program(const Path& state) {
  const Path own = sys::own_executable();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives its address as a number.
  const auto* name = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
  const Path called = name == nullptr ? own : sys::normalized(std::filesystem::absolute(name));
  return sys::resolve(called).real == own && box::Reach(state, {}, {}).is_trusted(called) ? called : own;
}

Upgrade::Upgrade(const Path& state)
    : reach_(state, {}, {}), program_(called_program(state)), signature_(signature_at(program_)) {}

bool Upgrade::is_ready() {
  const std::string now = signature_at(program_);
  if (std::exchange(signature_, now) == now) return is_ready_;
  is_ready_ = false;
  // What a box has put there must not run on the host, even to say its version.
  if (!sys::is_program(program_) || !reach_.is_trusted(program_)) return false;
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
