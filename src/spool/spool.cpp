#include "spool/spool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "sys/child.h"
#include "sys/error.h"
#include "sys/folder_walk.h"
#include "sys/unix_socket.h"

namespace garth::spool {
namespace {

bool is_locked(const Path& path) {
  const sys::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && ::flock(file.get(), LOCK_SH | LOCK_NB) != 0;
}

}  // namespace

std::string Spool::add(const Job& job) const {
  std::string name = fmt::format("{:020}-{}", sys::now_ns(), ::getpid());
  // So that the daemon can tell one box's jobs from another's without reading them.
  if (!job.box.empty()) name += fmt::format("+{:x}", std::hash<std::string>{}(job.box.native()));
  const Path staged = jobs() / ("." + name);
  const auto create = [&] { return ::open(staged.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600); };
  sys::Fd file(create());
  if (!file) {
    sys::make_private_dirs(jobs());
    file.reset(check(create(), "write {}", staged.native()));
  }
  try {
    sys::write_all(file.get(), job.packed());
    check(::rename(staged.c_str(), (jobs() / name).c_str()), "write {}", staged.native());
  } catch (const std::exception&) {
    ::unlink(staged.c_str());
    throw;
  }
  return name;
}

std::vector<std::string> Spool::waiting() const {
  auto names = sys::list_dir(jobs());
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  return names;
}

void Spool::wake(const Path& helper) const {
  if (is_locked(lock())) return;
  const Path beside = helper.parent_path() / "garth";
  const Path program = sys::is_program(beside) ? beside : sys::normalized(helper / "../../../bin/garth");
  // With none of the caller's variables, which an agent or its project may have chosen.
  const sys::Invocation invocation{.argv = {helper, "--supervise", program, "daemon", "--for", state_}};
  sys::start(invocation, sys::Capture(invocation), sys::Grouping::kOwnGroup).wait();
}

bool Spool::is_steered() const {
  return is_locked(steering_lock());
}

bool Spool::is_approving(const Path& checkout) const {
  return is_locked(approving_lock()) &&
         std::ranges::any_of(sys::unpack(sys::read_file(approving_lock()).value_or("")),
                             [&](const std::string& folder) { return sys::is_within(checkout, folder); });
}

sys::Channel Spool::call() const {
  sys::Fd connected = sys::connect_to(socket());
  limit_blocking(connected.get());
  return sys::Channel(std::move(connected));
}

void limit_blocking(int socket) {
  const timeval limit{.tv_sec = 2, .tv_usec = 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket, SOL_SOCKET, option, &limit, sizeof limit);
}

void print_next_message(const Spool& spool, const Path& helper, const std::string& session) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    if (!sys::exists(spool.wanted_mark())) fail("no receiver is paired; run: garth connect URL");
    spool.wake(helper);
    const sys::Channel daemon = spool.call();
    if (!daemon.send(protocol::kListen, {"", session})) continue;
    while (sys::wait_readable(daemon.fd(), -1)) {
      const auto message = daemon.receive();
      if (!message) break;
      if (message->kind == protocol::kRefused) throw Error(message->field(0));
      if (message->kind != protocol::kSay) continue;
      sys::write_all(STDOUT_FILENO, message->field(0));
      daemon.send(protocol::kSaid);
      return;
    }
  }
}

std::string session_to_wait_for(std::string_view given, const Environment& environment) {
  if (!given.empty()) return std::string(given);
  const std::string_view id = sys::variable(environment, "CLAUDE_CODE_SESSION_ID");
  if (id.empty()) fail("name the session, as in: garth wait --session claude-code:ID");
  return fmt::format("claude-code:{}", id);
}

}  // namespace garth::spool
