#include "helper/report.h"

#include <unistd.h>

#include <array>
#include <csignal>

#include "spool/spool.h"
#include "sys/child.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/process_mark.h"
#include "sys/signals.h"
#include "sys/text.h"

namespace garth::helper {
namespace {

// All of it is read, or the agent's write would fail. What is beyond the limit is dropped.
std::string read_payload() {
  constexpr int kLongestSilenceMs = 2000;  // For an agent that leaves the pipe open.
  constexpr int kLongestPauseMs = 8000;    // For a busy one, which has yet to write it all.
  std::string payload;
  std::array<char, 16384> bytes{};
  while (sys::wait_readable(STDIN_FILENO,
                            trimmed(payload).ends_with('}') ? kLongestSilenceMs : kLongestPauseMs)) {
    const auto got = retry_interrupted([&] { return ::read(STDIN_FILENO, bytes.data(), bytes.size()); });
    if (got <= 0) break;
    if (payload.size() <= spool::kMostPayloadBytes)
      payload.append(bytes.data(), static_cast<std::size_t>(got));
  }
  return payload;
}

void print_answer(const spool::Spool& spool, const std::string& job) {
  constexpr int kLongestWaitMs = 125'000;
  const sys::Channel daemon = spool.call();
  if (!daemon.send(spool::protocol::kAsk, {job}) || !daemon.receive()) return;
  const auto answer = sys::wait_readable(daemon.fd(), kLongestWaitMs) ? daemon.receive() : std::nullopt;
  if (!answer || answer->kind != spool::protocol::kSay) return;
  sys::write_all(STDOUT_FILENO, answer->field(0));
  daemon.send(spool::protocol::kSaid);
}

}  // namespace

void report(const std::vector<std::string>& words) noexcept {
  try {
    for (const int signal : {SIGPIPE, SIGXFSZ}) sys::ignore_signal(signal);
    spool::Job job{.time_ms = sys::now_ms(),
                   .harness = words.at(1),
                   .event = words.at(2),
                   .holder = sys::mark_of_caller(::getpid()),
                   .variables = spool::session_variables(sys::current_environment())};
    // It takes anything but JSON for a refusal, and before a tool also JSON with no decision.
    if (job.harness == "antigravity")
      sys::write_all(STDOUT_FILENO, job.event == "PreToolUse" ? R"({"decision":"ask"})" : "{}");
    job.payload = words.size() > 3 ? words[3] : read_payload();
    if (job.payload.size() > spool::kMostPayloadBytes) job.payload.clear();  // Which the daemon logs.
    const spool::Spool spool(words[0]);
    const std::string name = spool.add(job);
    spool.wake(sys::own_executable());
    if (job.can_be_answered() && spool.is_steered()) print_answer(spool, name);
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace garth::helper
