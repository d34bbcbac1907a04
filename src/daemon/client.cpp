#include "daemon/client.h"

#include <chrono>
#include <thread>

#include "box/survey.h"
#include "control/settings.h"
#include "sessions/daemon_environment.h"
#include "sessions/sink.h"
#include "sys/error.h"
#include "sys/process_mark.h"
#include "sys/text.h"

namespace garth::daemon {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kLongestAnswerMs = 30'000;

}  // namespace

json::value ask_if_running(const spool::Spool& spool, std::string_view request) {
  if (!sys::exists(spool.socket())) return {};
  const sys::Channel channel = spool.call();
  if (!channel.send(request)) return {};
  if (!sys::wait_readable(channel.fd(), kLongestAnswerMs))
    fail("the daemon does not answer; find the process that runs \"garth daemon\" and kill it");
  const auto answer = channel.receive();
  return answer ? net::parse_json(answer->field(0)) : json::value();
}

json::value ask(const supervisor::Site& site, std::string_view request) {
  const spool::Spool spool(site.folders.state);
  if (!sys::exists(spool.environment())) sessions::save_environment(spool, site.environment);
  const auto began = Clock::now();
  for (auto next_start = began; Clock::now() - began < 10s; std::this_thread::sleep_for(1ms)) {
    if (json::value status = ask_if_running(spool, request); status.is_object()) return status;
    if (Clock::now() < next_start) continue;
    spool.wake(box::find_helper());
    next_start = Clock::now() + 500ms;
  }
  const std::string log = sys::read_file(spool.log(), SIZE_MAX).value_or("");
  fail("the daemon does not start; its last words were: {}", split(trimmed(log), '\n').back());
}

void flush(const supervisor::Site& site) {
  const spool::Spool spool(site.folders.state);
  auto waiting = spool.waiting();
  const auto is_read = [&] {
    while (!waiting.empty() && !sys::exists(spool.jobs() / waiting.back())) waiting.pop_back();
    return waiting.empty();
  };
  // Some may wait for a session that is starting.
  for (const auto end = Clock::now() + 10s; !is_read() && Clock::now() < end;) {
    ask(site, spool::protocol::kFlush);
    if (!is_read()) std::this_thread::sleep_for(10ms);
  }
}

void apply_settings(const supervisor::Site& site, sessions::Store& store) {
  const spool::Spool spool(site.folders.state);
  if (sessions::read_sinks(store).empty() && control::Settings::read(store).receivers.empty()) {
    sys::remove_tree(spool.wanted_mark());
    ask_if_running(spool, spool::protocol::kReload);
    return;
  }
  if (!sys::exists(spool.wanted_mark())) sys::replace_file(spool.wanted_mark(), "");
  ask(site, spool::protocol::kReload);
}

void stop(const spool::Spool& spool) {
  for (const auto end = Clock::now() + 10s; sys::exists(spool.lock()) && !sys::try_lock(spool.lock());) {
    if (Clock::now() > end)
      fail("the daemon does not end; find the process that runs \"garth daemon\" and kill it");
    const auto pid = net::whole_number_at(ask_if_running(spool, spool::protocol::kStop), "pid");
    // Only that one: a hook may start the next at once.
    const std::string mark = pid ? sys::mark_of_process(static_cast<pid_t>(*pid)) : "";
    do {
      std::this_thread::sleep_for(1ms);
    } while (sys::is_running(mark) && Clock::now() < end);
    if (pid) return;
  }
}

}  // namespace garth::daemon
