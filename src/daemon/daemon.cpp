#include "daemon/daemon.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agents/installs.h"
#include "box/survey.h"
#include "control/ledger.h"
#include "control/steering.h"
#include "daemon/client.h"
#include "daemon/upgrade.h"
#include "net/listener.h"
#include "net/waiting.h"
#include "sessions/daemon_environment.h"
#include "sessions/sender.h"
#include "supervisor/web_setup.h"
#include "sys/error.h"
#include "sys/folder_watch.h"
#include "sys/idle_memory.h"
#include "sys/process.h"
#include "sys/signals.h"
#include "sys/unix_socket.h"
#include "sys/version.h"

namespace garth::daemon {
namespace {

using namespace std::chrono_literals;
namespace protocol = spool::protocol;
using supervisor::Site;

void write_log(const spool::Spool& spool, const std::string& message) {
  constexpr off_t kLongest = off_t{1} << 20;
  const std::string line = fmt::format("{} {}\n", sys::iso_time(sys::now_ms()), inert(message));
  const auto status = sys::status_of(spool.log());
  const int restart = status && status->st_size > kLongest ? O_TRUNC : 0;
  const sys::Fd file(::open(spool.log().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | restart, 0600));
  for (const int fd : {file.get(), STDERR_FILENO}) [[maybe_unused]]
    const auto written = ::write(fd, line.data(), line.size());
}

class Daemon {
 public:
  enum class End : std::uint8_t { kIdle, kStopped, kUpgrade };

  Daemon(Site& site, const spool::Spool& spool, Tenure tenure, const sys::SignalQueue& signals,
         Upgrade& upgrade)
      : site_(site),
        spool_(spool),
        tenure_(tenure),
        signals_(signals),
        upgrade_(upgrade),
        store_(spool),
        desk_{.store = store_, .folders = site.folders, .environment = site.environment},
        steering_(loop_.get_executor(), {.desk = desk_,
                                         .spool = spool,
                                         .host = host_for(site),
                                         .client = [this] { return client(); },
                                         .read_spool = [this] { read_spool(); },
                                         .on_events = [this] { changed_.notify(); },
                                         .on_back = [this](const std::string& origin) { hurry(origin); },
                                         .log = [this](const std::string& message) { log(message); }}),
        scribe_(desk_, spool,
                {.awaits_id = [this](const spool::Job& job) { return steering_.runs().awaits_id(job); },
                 .on_asking = [this](auto asking) { steering_.callers().expect(std::move(asking)); },
                 .on_opened = [this](const auto& session) { steering_.runs().close_if_idle(session); },
                 .complain = [this](const std::string& message) { log(message); }}) {}

  End run() {
    sys::make_private_dirs(spool_.jobs());
    jobs_.add(spool_.jobs());
    reload();
    sys::Fd socket = sys::listen_at(spool_.socket());
    sys::set_nonblocking(socket.get());
    const net::Listener listener(loop_.get_executor(), std::move(socket), [this](sys::Fd caller) {
      net::spawn(loop_.get_executor(), serve(std::move(caller)));
    });
    for (auto task : {&Daemon::keep_reading, &Daemon::keep_up, &Daemon::keep_house, &Daemon::stop_on_signal})
      net::spawn(loop_.get_executor(), (this->*task)());
    loop_.run();
    ::unlink(spool_.socket().c_str());
    steering_.end_agents();
    return end_;
  }

 private:
  void log(const std::string& message) {
    if (std::exchange(last_logged_, message) != message) write_log(spool_, message);
  }

  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const std::exception& error) {
      log(error.what());
    }
  }

  std::shared_ptr<gateway::WebClient> client() {
    if (!client_)
      client_ = std::make_shared<gateway::WebClient>(loop_.get_executor(), supervisor::web_setup(site_));
    return client_;
  }

  void reload() {
    last_busy_ = net::Clock::now();
    if (Environment saved = sessions::saved_environment(spool_); !saved.empty()) {
      for (const auto& [name, value] : sessions::lasting_variables(site_.environment))
        site_.environment.erase(name);
      site_.environment.merge(saved);
      // One that a hook started before any set-up has only guessed at the person's home.
      sys::Folders folders = sys::Folders::from(site_.environment);
      folders.state = site_.folders.state;
      site_.folders = std::move(folders);
    }
    client_.reset();
    std::erase_if(senders_, [](const auto& entry) { return entry.second->has_ended(); });
    for (const sessions::Sink& sink : sessions::read_sinks(store_)) {
      auto& sender = senders_[sink.name];
      if (sender) continue;
      sender = std::make_shared<sessions::Sender>(loop_.get_executor(), desk_, sink.name,
                                                  [this] { return client(); });
      net::spawn(loop_.get_executor(), sessions::Sender::run(sender));
    }
    steering_.reload();
    changed_.notify();
  }

  void hurry(const std::string& origin) {
    attempt([&] {
      for (const sessions::Sink& sink : sessions::read_sinks(store_)) {
        if (sink.origin == origin) delivery::hurry(store_.database(), sink.name);
      }
    });
    changed_.notify();
  }

  // Returns whether there is more.
  bool drain() {
    const std::int64_t before = scribe_.jobs_taken();
    const bool has_more = scribe_.drain();
    if (scribe_.jobs_taken() != before) {
      last_busy_ = net::Clock::now();
      changed_.notify();
    }
    return has_more;
  }

  // All that is there now. A flood must not keep the caller for ever.
  void read_spool() {
    for (const auto end = net::Clock::now() + 1s; drain() && net::Clock::now() < end;) {
    }
  }

  net::Task<> keep_reading() {
    while (true) {
      bool has_more = false;
      jobs_.clear_events();
      attempt([&] { has_more = drain(); });
      has_read_ = !has_more;
      if (has_more || jobs_.fd() < 0) {
        const auto rest = has_more ? 0ms : 50ms;
        co_await net::pause(loop_.get_executor(), rest);
      } else {
        co_await net::await_readable(loop_.get_executor(), jobs_.fd(), 2s);
      }
    }
  }

  net::Task<> keep_up() {
    while (true) {
      for (const auto& [name, sender] : senders_) sender->wake();
      attempt([&] { steering_.review(); });
      if (!is_needed()) stop(End::kIdle);
      co_await net::await_signal(loop_.get_executor(), changed_, 1s);
    }
  }

  net::Task<> keep_house() {
    constexpr int kRoundsToPrune = 300;
    for (int round = 0;; ++round) {
      attempt([&] {
        if (store_.database().has_moved()) stop(End::kStopped);
        steering_.runs().close_idle();
        scribe_.close_the_abandoned();
        if (round % kRoundsToPrune == 0) prune();
        if (steering_.is_idle() && !is_sending() && upgrade_.is_ready()) stop(End::kUpgrade);
      });
      if (const auto quiet = net::Clock::now() - last_busy_; quiet > 2s && quiet < 6s)
        sys::give_back_memory();
      co_await net::pause(loop_.get_executor(), 2s);
    }
  }

  void prune() {
    store_.prune();
    control::Ledger(store_).prune();
    // Left by hooks that were killed.
    for (const auto& name : sys::list_dir(spool_.jobs())) {
      const auto status = name.starts_with('.') ? sys::status_of(spool_.jobs() / name) : std::nullopt;
      if (status && (status->st_mtim.tv_sec * 1000) + kHourMs < sys::now_ms())
        sys::remove_tree(spool_.jobs() / name);
    }
  }

  bool is_sending() const {
    return std::ranges::any_of(senders_, [](const auto& entry) { return entry.second->is_sending(); });
  }

  bool is_needed() const {
    if (tenure_ == Tenure::kUntilStopped || steering_.is_paired() || !has_read_ || callers_ > 0) return true;
    // Another hook is likely to follow.
    const bool lingers = scribe_.has_heard_from_host() || !senders_.empty();
    if (net::Clock::now() - last_busy_ < (lingers ? 30s : 500ms)) return true;
    return std::ranges::any_of(
        senders_, [](const auto& entry) { return entry.second->is_behind() && !entry.second->has_ended(); });
  }

  net::Task<> stop_on_signal() {
    for (bool is_signalled = false; !is_signalled;)
      is_signalled = co_await net::await_readable(loop_.get_executor(), signals_.fd(), 24h);
    stop(End::kStopped);
  }

  void stop(End end) {
    if (!loop_.stopped()) end_ = end;
    loop_.stop();
  }

  json::object status() const {
    return {{"pid", ::getpid()},
            {"version", sys::version()},
            {"on_demand", tenure_ == Tenure::kWhileNeeded},
            {"busy", !steering_.is_idle()},
            {"receivers", steering_.troubles()}};
  }

  net::Task<> serve(sys::Fd socket) {
    ::fcntl(socket.get(), F_SETFL, 0);  // A channel blocks.
    spool::limit_blocking(socket.get());
    sys::Channel channel(std::move(socket));
    ++callers_;
    const bool has_called = co_await net::await_readable(loop_.get_executor(), channel.fd(), 5s);
    --callers_;
    if (has_called) attempt([&] { answer(std::move(channel)); });
  }

  void answer(sys::Channel channel) {
    const auto request = channel.receive();
    if (!request) return;
    if (request->kind == protocol::kAsk || request->kind == protocol::kListen) {
      read_spool();
      if (request->kind == protocol::kAsk) {
        steering_.callers().admit_hook(std::move(channel), request->field(0));
      } else {
        steering_.callers().admit_waiter(std::move(channel), request->field(0), request->field(1));
      }
      return;
    }
    if (request->kind == protocol::kStop) stop(End::kStopped);
    if (request->kind == protocol::kReload) reload();
    if (request->kind == protocol::kFlush) read_spool();
    channel.send(protocol::kStatus, {json::serialize(status())});
  }

  Site& site_;
  const spool::Spool& spool_;
  Tenure tenure_;
  const sys::SignalQueue& signals_;
  Upgrade& upgrade_;
  net::Loop loop_{1};
  sessions::Store store_;
  sessions::Desk desk_;
  sys::FolderWatch jobs_;
  net::Signal changed_;
  std::shared_ptr<gateway::WebClient> client_;
  control::Steering steering_;
  sessions::Scribe scribe_;
  std::map<std::string, std::shared_ptr<sessions::Sender>> senders_;
  net::Clock::time_point last_busy_ = net::Clock::now();
  std::string last_logged_;
  int callers_ = 0;
  bool has_read_ = false;
  End end_ = End::kStopped;
};

sys::Fd take_over(const spool::Spool& spool, Tenure tenure) {
  // A hook's look at the lock holds it for an instant.
  for (const auto end = net::Clock::now() + (tenure == Tenure::kWhileNeeded ? 20ms : 10s);
       net::Clock::now() < end;) {
    if (sys::Fd lock = sys::try_lock(spool.lock())) return lock;
    const json::value other =
        tenure == Tenure::kWhileNeeded ? json::value() : ask_if_running(spool, protocol::kStatus);
    if (net::member(other, "on_demand") == false) break;
    if (other.is_object()) ask_if_running(spool, protocol::kStop);
    std::this_thread::sleep_for(2ms);
  }
  if (tenure == Tenure::kUntilStopped) fail("a daemon is running already; end it with: garth daemon stop");
  return {};
}

}  // namespace

control::Catalog::Host host_for(const Site& site) {
  const auto config = [&site] { return supervisor::load_settings(site, std::nullopt, std::nullopt).config; };
  return {.environment = site.environment,
          .folders = site.folders,
          .garth = sys::own_executable(),
          .is_trusted = [reach = box::Reach(site.folders.state, {}, {})](
                            const Path& path) { return reach.is_trusted(path); },
          .is_set_up_for_boxes =
              [&site, config](std::string_view name) {
                return config().agents.at(std::string(name)).path.has_value() ||
                       !agents::Installs(site.folders, *agents::find(name)).versions().empty();
              }};
}

int run(Site site, Tenure tenure) {
  const spool::Spool spool(site.folders.state);
  sys::make_private_dirs(spool.folder());
  sys::Fd lock = take_over(spool, tenure);
  if (!lock) return 0;
  sys::ignore_signal(SIGPIPE);
  sys::raise_descriptor_limit();
  Upgrade upgrade(site.folders.state);
  const sys::SignalQueue signals{SIGTERM, SIGINT, SIGHUP};
  try {
    Daemon daemon(site, spool, tenure, signals, upgrade);
    const Daemon::End end = daemon.run();
    if (end == Daemon::End::kUpgrade) upgrade.restart();
    // A hook that found the lock held has started no other.
    lock.reset();
    if (end == Daemon::End::kIdle && !spool.waiting().empty()) spool.wake(box::find_helper());
    // Suspended tasks hold references into one another, and there is no order in which to destroy them.
    ::_exit(0);
  } catch (const std::exception& error) {
    write_log(spool, error.what());
    ::_exit(kFailureStatus);
  }
}

}  // namespace garth::daemon
