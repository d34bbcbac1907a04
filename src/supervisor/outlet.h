#pragma once

#include <deque>

#include "net/stream.h"
#include "spool/spool.h"
#include "supervisor/site.h"

namespace garth::supervisor {

// A box's way to the daemon. Whatever goes through it is marked as this box's.
class Outlet {
 public:
  Outlet(net::Executor executor, const Site& site, std::function<void(const std::string&)> tell)
      : executor_(std::move(executor)), site_(site), spool_(site.folders.state), tell_(std::move(tell)) {}

  const spool::Spool& spool() const { return spool_; }
  bool is_wanted() const { return sys::exists(spool_.wanted_mark()); }

  // Slows a box that is far ahead of the daemon.
  net::Task<> await_room();

  // Returns the job's name, or "" if it was lost.
  std::string add(spool::Job job);

  // These send `caller` what the daemon has for it.
  net::Task<> relay_answer(std::string job, net::Stream& caller);
  net::Task<> relay_message(std::string session, net::Stream& caller);

  // With no sink or receiver, the daemon is started only now and then, and ends at once.
  void wake_daemon() noexcept;

 private:
  bool has_room();
  net::Task<bool> relay(sys::Channel daemon, net::Stream& caller, std::string prefix);
  net::Task<> wake_soon();

  net::Executor executor_;
  const Site& site_;
  spool::Spool spool_;
  std::function<void(const std::string&)> tell_;
  std::deque<std::pair<std::string, std::size_t>> unread_;
  std::size_t unread_bytes_ = 0;
  bool will_wake_ = false;
  bool has_lost_ = false;
};

}  // namespace garth::supervisor
