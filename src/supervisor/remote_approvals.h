#pragma once

#include <set>

#include "approvals/queue.h"
#include "gateway/petitions.h"
#include "hosttools/runner.h"
#include "net/json.h"
#include "supervisor/outlet.h"

namespace garth::supervisor {

// Tells sinks of the hosts and host commands that wait for the person. While a receiver can answer, the
// gateway holds requests as it does for `garth watch`.
class RemoteApprovals {
 public:
  RemoteApprovals(const Site& site, Outlet& outlet, const gateway::Petitions& petitions,
                  const hosttools::Runner& runner)
      : site_(site), outlet_(outlet), petitions_(petitions), runner_(runner) {}

  net::Task<> keep_telling(net::Executor executor);
  void end();

 private:
  void look();
  void tell_of(const approvals::Item& item);
  // False if it was lost.
  bool add(std::string_view event, json::object payload);

  const Site& site_;
  Outlet& outlet_;
  const gateway::Petitions& petitions_;
  const hosttools::Runner& runner_;
  std::string session_;
  std::optional<store::Database> database_;
  std::set<std::int64_t> told_;
  sys::Fd watching_;
};

}  // namespace garth::supervisor
