#include "monitor/monitor.h"

#include <sys/syscall.h>

#include "sys/process_mark.h"
#include "sys/text.h"

namespace garth::monitor {

using namespace std::chrono_literals;
using store::Event;
namespace kind = store::kind;

Monitor::Monitor(net::Executor executor, Setup setup)
    : executor_(std::move(executor)),
      setup_(std::move(setup)),
      tree_(setup_.recorder, setup_.box.init_pid()),
      account_(setup_.recorder, tree_),
      files_(setup_.box.home(), setup_.home, setup_.settings.files) {
  auto calls = setup_.box.take_calls();
  if (!calls) note_loss("no process is seen: " + calls.error());
  sees_processes_ = calls && *calls;
  line_ = std::make_shared<Line>(calls ? std::move(*calls) : sys::Fd());
  line_->monitor = this;
  if (setup_.settings.enabled) net::spawn(executor_, keep_up());
  if (!sees_processes_) return;
  setup_.box.tell_of_sessions([line = line_](int socket, bool is_own) {
    const std::lock_guard lock(line->mutex);
    if (line->monitor != nullptr) line->monitor->tree_.expect_session(socket, is_own);
  });
  std::thread(answer_calls, line_).detach();
}

Monitor::~Monitor() {
  const std::lock_guard lock(line_->mutex);
  line_->monitor = nullptr;
}

void Monitor::answer_calls(const std::shared_ptr<Line>& line) {
  while (const auto call = line->calls.next()) {
    const std::lock_guard lock(line->mutex);
    Monitor* monitor = line->monitor;
    if (monitor == nullptr) return;
    try {
      call->number == SYS_connect ? monitor->see_connect(*call) : monitor->see_exec(*call);
    } catch (const std::exception&) {
      ++monitor->unseen_;
      line->calls.resume(*call);
    }
    monitor->tree_.forget_the_ended();
    monitor->setup_.recorder.await_room();
  }
}

void Monitor::see_exec(const Call& call) {
  const auto process = tree_.meet(call.thread);
  Program program = program_in(call, known_programs_);
  if (!line_->calls.resume(call)) return;
  if (!process) {
    ++unseen_;
    return;
  }
  std::vector<std::string> mentioned;
  for (const auto& argument : program.arguments) {
    auto path = program.is_found ? files_.named_by(argument) : std::nullopt;
    if (path && !contains(mentioned, *path)) mentioned.push_back(std::move(*path));
  }
  account_.attribute(*process, program);
  tree_.note_exec(process, std::move(program));
  record_mentions(*process, mentioned);
}

// The gateway records the connection, and reads from the mark whose it is.
void Monitor::see_connect(const Call& call) {
  if (const auto process = tree_.meet(call.thread)) {
    // The first thread may have ended, or have other descriptors.
    const sys::Fd thread = call.thread != process->host_pid ? open_thread_handle(call.thread) : sys::Fd();
    const sys::Fd socket = borrow(thread ? thread : process->handle, static_cast<int>(call.arguments[0]));
    if (is_tcp_socket(socket)) set_mark(socket, static_cast<std::uint32_t>(tree_.id_of(*process)));
  }
  line_->calls.resume(call);
}

void Monitor::record_mentions(Process& process, const std::vector<std::string>& paths) {
  for (const auto& path : paths) {
    mentions_[path] = {tree_.id_of(process), net::Clock::now()};
    setup_.recorder.record(Event{.kind = std::string(kind::kFile),
                                 .process = tree_.id_of(process),
                                 .subject = path,
                                 .detail = "named"});
  }
}

void Monitor::watch_files() {
  if (!setup_.settings.enabled) return;
  const auto covers = setup_.covers();
  {
    const std::lock_guard lock(line_->mutex);
    files_.refresh(covers);
  }
  if (files_.fd() >= 0 && !std::exchange(follows_files_, true)) net::spawn(executor_, follow_files());
}

net::Task<> Monitor::follow_files() {
  net::Descriptor notices = net::watch(executor_, sys::duplicate(files_.fd()));
  while (true) {
    boost::system::error_code ignored;
    co_await notices.async_wait(net::Descriptor::wait_read, net::into(ignored));
    {
      const std::lock_guard lock(line_->mutex);
      record_accesses();
    }
    // So that a box which opens one in a loop can't keep the supervisor busy.
    co_await net::pause(executor_, 50ms);
  }
}

// The kernel does not say who it was, so this looks for who has the file open still.
void Monitor::record_accesses() {
  for (const FileWatch::Access& access : files_.take()) {
    Event event{.kind = std::string(kind::kFile), .subject = access.path, .detail = std::string(access.how)};
    const auto mention = mentions_.find(access.path);
    if (const auto holder = tree_.holder_of(access.file)) {
      event.process = tree_.id_of(*holder);
    } else if (mention != mentions_.end() && net::Clock::now() - mention->second.second < 1s) {
      event.process = mention->second.first;
      event.flags = Event::kGuessed;
    } else if (access.is_shared) {
      continue;
    }
    setup_.recorder.record(std::move(event));
  }
  if (files_.has_missed_some()) note_loss("the kernel did not tell of every access to a watched file");
}

net::Task<> Monitor::keep_up() {
  while (true) {
    co_await net::pause(executor_, 250ms);
    flush();
    watch_files();
  }
}

void Monitor::flush() {
  const std::lock_guard lock(line_->mutex);
  tree_.flush();
  tree_.forget_the_ended();
  account_.close_turns_of_the_ended();
  if (files_.fd() >= 0 && sys::wait_readable(files_.fd(), 0)) record_accesses();
  if (files_.has_missed_some()) note_loss("a file can't be watched; raise fs.inotify.max_user_instances");
  if (unseen_ > 0) note_loss("the processes could not be inspected", std::exchange(unseen_, 0));
}

std::shared_ptr<Process> Monitor::agent_behind(int socket) {
  const std::lock_guard lock(line_->mutex);
  const auto hook = sees_processes_ ? tree_.meet(sys::peer_process(socket)) : nullptr;
  return hook ? ProcessTree::caller_of(*hook) : nullptr;
}

std::string Monitor::begin_to_end_turn(const std::shared_ptr<Process>& agent, std::string_view session) {
  const std::lock_guard lock(line_->mutex);
  return account_.begin_to_end_turn(agent, session);
}

void Monitor::hear(const std::shared_ptr<Process>& agent, const Report& report, const Snapshot& snapshot) {
  const std::lock_guard lock(line_->mutex);
  if (setup_.settings.enabled) account_.hear(agent, report, snapshot);
}

std::int64_t Monitor::id_behind(int socket) {
  const std::lock_guard lock(line_->mutex);
  const auto process = sees_processes_ ? tree_.meet(sys::peer_process(socket)) : nullptr;
  return process ? tree_.id_of(*process) : 0;
}

std::function<void(std::string_view)> Monitor::witness_for(std::int64_t process, std::string_view command) {
  const std::lock_guard lock(line_->mutex);
  const auto asker = tree_.find(process);
  return
      [&recorder = setup_.recorder, event = Event{.kind = std::string(kind::kHost),
                                                  .process = process,
                                                  .call = asker ? account_.call_asking_host(*asker) : 0,
                                                  .subject = std::string(command)}](std::string_view state) {
        Event now = event;
        now.detail = state;
        recorder.record(std::move(now));
      };
}

void Monitor::note_loss(std::string why, std::int64_t count) {
  setup_.recorder.record(Event{.kind = std::string(kind::kLost), .number = count, .subject = std::move(why)});
}

}  // namespace garth::monitor
