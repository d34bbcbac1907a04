#include "supervisor/outlet.h"

#include "box/protocol.h"
#include "box/survey.h"
#include "net/waiting.h"
#include "sessions/daemon_environment.h"
#include "sys/error.h"

namespace garth::supervisor {

using namespace std::chrono_literals;

namespace {

// An upgrade may have removed this version's helper, which must not end the box.
void start_daemon(const spool::Spool& spool, const Site& site) noexcept {
  try {
    if (!sys::exists(spool.environment())) sessions::save_environment(spool, site.environment);
    spool.wake(box::find_helper());
  } catch (const std::exception&) {
    return;  // The jobs stay for the next that starts it.
  }
}

}  // namespace

bool Outlet::has_room() {
  constexpr std::size_t kMostJobs = 2000;
  constexpr std::size_t kMostBytes = std::size_t{64} << 20;
  for (; !unread_.empty() && !sys::exists(spool_.jobs() / unread_.front().first); unread_.pop_front())
    unread_bytes_ -= unread_.front().second;
  return unread_.size() < kMostJobs && unread_bytes_ < kMostBytes;
}

net::Task<> Outlet::await_room() {
  for (const auto end = net::Clock::now() + 5s; !has_room() && !has_lost_ && net::Clock::now() < end;) {
    wake_daemon();
    co_await net::pause(executor_, 50ms);
  }
}

std::string Outlet::add(spool::Job job) {
  job.box = site_.project.checkout();
  try {
    if (!has_room()) fail("the daemon does not take them; see garth daemon status");
    const std::string name = spool_.add(job);
    unread_bytes_ += unread_.emplace_back(name, job.payload.size()).second;
    has_lost_ = false;
    if (is_wanted()) {
      wake_daemon();
    } else if (!std::exchange(will_wake_, true)) {
      net::spawn(executor_, wake_soon());
    }
    return name;
  } catch (const std::exception& error) {
    if (!std::exchange(has_lost_, true))
      tell_(fmt::format("some of the agents' session events were lost: {}", error.what()));
    return {};
  }
}

net::Task<> Outlet::wake_soon() {
  co_await net::pause(executor_, 10s);
  will_wake_ = false;
  wake_daemon();
}

void Outlet::wake_daemon() noexcept {
  has_room();
  if (!unread_.empty()) start_daemon(spool_, site_);
}

// False if the daemon hung up with nothing to say.
net::Task<bool> Outlet::relay(sys::Channel daemon, net::Stream& caller, std::string prefix) {
  while (!caller.peer_has_reset()) {
    const bool is_readable = co_await net::await_readable(executor_, daemon.fd(), 250ms);
    if (!is_readable) continue;
    const auto message = daemon.receive();
    if (!message) co_return false;
    if (message->kind == spool::protocol::kWait) continue;
    const std::string text =
        (message->kind == spool::protocol::kSay ? prefix : std::string(1, box::protocol::kNotGranted)) +
        message->field(0);
    const bool is_sent = co_await caller.send(text);
    if (is_sent) daemon.send(spool::protocol::kSaid);
    break;
  }
  co_return true;
}

net::Task<> Outlet::relay_answer(std::string job, net::Stream& caller) {
  if (!spool_.is_steered()) co_return;
  sys::Channel daemon = spool_.call();
  if (!daemon.send(spool::protocol::kAsk, {job})) co_return;
  const bool is_there = co_await net::await_readable(executor_, daemon.fd(), 2s);
  if (!is_there) co_return;
  auto relaying = relay(std::move(daemon), caller, "");
  co_await std::move(relaying);
}

net::Task<> Outlet::relay_message(std::string session, net::Stream& caller) {
  while (!caller.peer_has_reset()) {
    if (!is_wanted()) {
      const std::string refusal =
          fmt::format("{}this machine is paired with no receiver", box::protocol::kNotGranted);
      co_await caller.send(refusal);
      co_return;
    }
    start_daemon(spool_, site_);
    sys::Channel daemon = spool_.call();
    if (daemon.send(spool::protocol::kListen, {site_.project.checkout(), session})) {
      auto relaying = relay(std::move(daemon), caller, std::string(1, box::protocol::kGranted));
      const bool is_done = co_await std::move(relaying);
      if (is_done) co_return;
    }
    co_await net::pause(executor_, 200ms);
  }
}

}  // namespace garth::supervisor
