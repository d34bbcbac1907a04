#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <unordered_map>

namespace garth {

// So many at once for each name, and then so many a second.
class RateLimit {
 public:
  RateLimit(int burst, double per_second)
      : cost_(std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(1 / per_second))),
        credit_(cost_ * burst) {}

  bool allows(const std::string& name) {
    constexpr std::size_t kMostNames = 100'000;
    const auto now = Clock::now();
    if (paid_up_at_.size() == kMostNames) paid_up_at_.clear();
    Clock::time_point& paid_up = paid_up_at_[name];
    const auto next = std::max(paid_up, now) + cost_;
    if (next - now > credit_) return false;
    paid_up = next;
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::duration cost_;
  Clock::duration credit_;
  std::unordered_map<std::string, Clock::time_point> paid_up_at_;
};

}  // namespace garth
