#pragma once

#include <vector>

#include "monitor/account.h"
#include "net/json.h"
#include "supervisor/outlet.h"
#include "supervisor/worker.h"

namespace garth::supervisor {

// Tells sinks what the monitor and the gateway saw under each tool call, once it has ended.
class Observations {
 public:
  Observations(net::Executor executor, const Site& site, Outlet& outlet, store::Recorder& recorder)
      : executor_(std::move(executor)), site_(site), outlet_(outlet), recorder_(recorder) {}

  // Just after the monitor has heard it, which began at `since_ms`.
  void hear(std::string_view harness, const monitor::Report& report, std::int64_t since_ms);

  // After the loop has stopped.
  void finish();

 private:
  struct Call {
    std::string harness;
    std::string session;
    std::string id;
    std::string tool;
    std::string gist;
    std::int64_t from_ms = 0;  // When the monitor recorded it.
    std::int64_t to_ms = 0;
  };

  net::Task<> tell_soon();
  std::vector<spool::Job> jobs_for(const std::vector<Call>& calls) const noexcept;

  net::Executor executor_;
  const Site& site_;
  Outlet& outlet_;
  store::Recorder& recorder_;
  std::vector<Call> open_;
  std::vector<Call> ended_;
  bool is_telling_ = false;
  Worker thread_;
};

}  // namespace garth::supervisor
