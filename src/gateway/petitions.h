#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "approvals/queue.h"
#include "gateway/policy.h"
#include "store/project.h"

namespace garth::gateway {

// The hosts that this box has asked for in the approval queue. The store is touched only for a new one.
class Petitions {
 public:
  static constexpr std::size_t kMostWaiting = 100;
  static constexpr std::size_t kLongestNote = 240;

  struct Petition {
    std::int64_t id = 0;
    bool is_denied = false;
    bool has_reason = false;
    bool was_refused = false;  // The box has had an error for it, so an approval is news.
  };

  explicit Petitions(const store::Project& project) : project_(project) {}

  // Null when it can't be queued. `is_reason`: the note is the box's own, and replaces one that describes a
  // request.
  Petition* file(const std::string& pattern, std::string_view note, bool is_reason);

  // Takes up what the person has decided.
  void review(const Policy& policy);

  bool has(const std::string& pattern) const { return filed_.contains(pattern); }
  bool is_watched() const;

  // Each once: hosts that the box was refused and that still wait.
  std::vector<std::string> take_waiting();

  // Those that were approved after a refusal.
  const std::vector<std::string>& approved() const { return approved_; }
  void forget_approved() { approved_.clear(); }

  void close() { database_.reset(); }

 private:
  approvals::Queue queue();

  const store::Project& project_;
  std::optional<store::Database> database_;
  std::map<std::string, Petition> filed_;
  bool is_full_ = false;
  std::vector<std::string> unmentioned_;
  std::vector<std::string> approved_;
};

}  // namespace garth::gateway
