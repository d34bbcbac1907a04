#include "helper/supervise.h"

#include <chrono>
#include <csignal>
#include <thread>

#include "sys/child.h"
#include "sys/error.h"
#include "sys/process.h"

namespace garth::helper {
namespace {

using namespace std::chrono_literals;

int keep_running(const std::vector<std::string>& argv) {
  constexpr int kMostQuickEnds = 8;
  sys::detach_from_caller("garth-restart", {});
  const sys::Invocation invocation{.argv = argv, .environment = sys::current_environment()};
  for (int quick_ends = 0; quick_ends < kMostQuickEnds;) {
    const auto began = std::chrono::steady_clock::now();
    const int status = sys::start(invocation, sys::Capture(invocation), sys::Grouping::kOurGroup).wait();
    // A failure that it could name would only come again.
    if (status <= kFailureStatus || status == 128 + SIGTERM) return status;
    quick_ends =
        std::chrono::steady_clock::now() - began < 1s && status != 128 + SIGKILL ? quick_ends + 1 : 0;
    std::this_thread::sleep_for(50ms * (1 << quick_ends));
  }
  return kFailureStatus;
}

}  // namespace

int supervise(const std::vector<std::string>& argv) {
  sys::Child::fork([&] { return keep_running(argv); }).detach();
  return 0;
}

}  // namespace garth::helper
