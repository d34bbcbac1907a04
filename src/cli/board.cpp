// `garth board`.

#include "board/board.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "cli/daemon.h"
#include "cli/output.h"
#include "cli/qr_code.h"
#include "sessions/daemon_environment.h"
#include "sys/child.h"
#include "sys/process_mark.h"

namespace garth::cli {
namespace {

constexpr const char* kDatabaseVariable = "GARTH_BOARD_DATABASE";
constexpr const char* kSupervisedVariable = "GARTH_BOARD_IS_SUPERVISED";
constexpr std::string_view kReady = "the board is at";

std::string database_for(const Site& site, const Options& options) {
  std::string named = options.database.empty()
                          ? std::string(sys::variable(site.environment, kDatabaseVariable))
                          : options.database;
  if (board::is_postgres(named)) return named;
  if (named.starts_with("sqlite:")) named.erase(0, named.starts_with("sqlite://") ? 9 : 7);
  if (named.contains("://")) fail("--database takes a postgresql:// URL, or the path of an SQLite file");
  const Path file =
      named.empty() ? site.folders.state / "board/board.db" : site.directory / site.folders.expand(named);
  if (!named.empty()) box::Reach(site.folders.state, {}, {}).require_outside(file, "the database");
  if (!options.dry_run) sys::make_private_dirs(file.parent_path());
  return sys::normalized(file);
}

config::Endpoint address_from(const Options& options) {
  std::string text = options.listen.empty() ? "127.0.0.1:7878" : options.listen;
  if (parse_number<std::uint16_t>(text)) text.insert(0, ":");
  if (text.starts_with(':')) text.insert(0, "127.0.0.1");
  // Any free port, which an endpoint can't otherwise have.
  const bool is_any = text.ends_with(":0");
  if (is_any) text.back() = '1';
  auto address = config::Endpoint::parse(text, std::nullopt);
  if (!address) fail("--listen takes an address and a port, as in 127.0.0.1:7878: {}", address.error());
  if (is_any) address->port = 0;
  return *address;
}

std::string origin_from(const Options& options, const config::Endpoint& address) {
  const bool is_local = config::WebUrl{.server = address}.is_local();
  if (options.url.empty() && (!is_local || !options.certificate.empty())) {
    fail(
        "a board beyond localhost needs its https name. Give --url https://NAME, with either --tls-cert "
        "and --tls-key or a proxy in front that has them; see: garth docs board");
  }
  if (options.url.empty()) return {};
  const auto url = config::WebUrl::parse(options.url);
  if (!url || url->target != "/" || url->server.host.is_address() ||
      (!url->tls && (!is_local || !options.certificate.empty())))
    fail("--url must be https://NAME or https://NAME:PORT, with no path; passkeys work under no IP address");
  return url->origin();
}

board::Plan plan_from(const Site& site, const Options& options) {
  const auto path_of = [&](const std::string& word) {
    return word.empty() ? Path() : site.directory / site.folders.expand(word);
  };
  const config::Endpoint address = address_from(options);
  board::Plan plan{.server = {.address = address,
                              .certificate = path_of(options.certificate),
                              .key = path_of(options.key)},
                   .settings = {.origin = origin_from(options, address)}};
  plan.database = database_for(site, options);
  plan.settings.most_tier = options.tier.value_or(plan.settings.most_tier);
  plan.settings.keep_days = options.keep_days.value_or(plan.settings.keep_days);
  if (options.keep_megabytes) plan.settings.keep_bytes = *options.keep_megabytes << 20;
  return plan;
}

daemon::Service service_named() {
  return {.name = "garth-board", .description = "garth: the board"};
}

std::string without_passwords(std::string url) {
  constexpr std::string_view kMask = "[redacted]";
  constexpr std::string_view kParameter = "password=";
  for (auto at = url.find(kParameter); at != std::string::npos; at = url.find(kParameter, at)) {
    at += kParameter.size();
    url.replace(at, url.find('&', at) - at, kMask);
  }
  const auto scheme = url.find("://");
  const auto colon = url.find(':', scheme == std::string::npos ? 0 : scheme + 3);
  if (const auto end = url.rfind('@'); end != std::string::npos && colon < end)
    url.replace(colon + 1, end - colon - 1, kMask);
  return url;
}

// A board that supervises itself, where there is no systemd.
class Background {
 public:
  explicit Background(const Site& site)
      : marks_(site.folders.state / "board/processes"), log_(site.folders.state / "board/log") {}

  const Path& log() const { return log_; }

  // In that board itself.
  void enter() const {
    const sys::Fd file(check(::open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
                             "write {}", log_.native()));
    ::dup2(file.get(), STDERR_FILENO);
    sys::replace_file(marks_, sys::mark_of_process(::getppid()) + " " + sys::mark_of_process(::getpid()));
  }

  void start(Site site, const daemon::Service& service) const {
    box::Reach(site.folders.state, {}, {}).require_outside(service.argv.front(), "the program");
    sys::make_private_dirs(log_.parent_path());
    sys::remove_tree(log_);
    site.environment = service.environment;
    site.environment[kSupervisedVariable] = "1";
    start_supervised(site, service.argv);
    const auto said = [&] { return sys::read_file(log_).value_or(""); };
    await([&] { return said().contains(kReady) || (sys::exists(marks_) && running().empty()); });
    if (const std::string words = said(); !words.contains(kReady)) {
      stop();
      fail("the board does not start; its last words were: {}", inert(trimmed(words)));
    }
  }

  // Returns whether it was running.
  bool stop() const {
    const std::vector<pid_t> processes = running();
    for (const pid_t process : processes) {
      ::kill(-process, SIGTERM);  // The supervisor's group has any board that it has just started again.
      ::kill(process, SIGTERM);
    }
    if (!await([&] { return running().empty(); }))
      fail("the board does not end; find the process that runs \"garth board serve\" and kill it");
    sys::remove_tree(marks_);
    return !processes.empty();
  }

 private:
  static bool await(const std::function<bool()>& holds) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!holds() && std::chrono::steady_clock::now() < end)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return holds();
  }

  std::vector<pid_t> running() const {
    std::vector<pid_t> processes;
    const std::string marks = sys::read_file(marks_).value_or("");
    for (const std::string_view mark : split(marks, ' ')) {
      const pid_t process = parse_number<pid_t>(mark.substr(0, mark.find(':'))).value_or(0);
      if (process > 1 && sys::is_running(mark)) processes.push_back(process);
    }
    return processes;
  }

  Path marks_;
  Path log_;
};

void show_link(const std::string& link, std::string_view purpose) {
  show_qr_code(link);
  say("open this within a day to {}. It works once:\n  {}", purpose, link);
}

}  // namespace

int board_serve(const Options& options) {
  const Site site = Site::here();
  ::umask(077);
  if (!sys::variable(site.environment, kSupervisedVariable).empty()) Background(site).enter();
  board::Plan plan = plan_from(site, options);
  plan.web = supervisor::web_setup(site);
  plan.log = [last = std::string()](const std::string& message) mutable {
    if (std::exchange(last, message) != message) say_text(message);
  };
  plan.on_ready = [](const std::string& origin, const std::string& link) {
    if (!link.empty()) show_link(link, "enrol your passkey as the board's owner");
    say("{1} {0}; to add a machine, run there: garth connect {0}", origin, kReady);
  };
  board::serve(std::move(plan));
}

int board_invite(const Options& options) {
  ::umask(077);
  const std::string link = board::invite_from_outside(database_for(Site::here(), options), options.name);
  show_qr_code(link);
  print_text(link);
  say("it {}, once, within a day",
      options.name.empty() ? "makes a new account" : "adds a passkey to that account");
  return 0;
}

int board_install(const Options& options) {
  const Site site = Site::here();
  const board::Plan plan = plan_from(site, options);
  daemon::Service service = service_named();
  service.argv = {sys::own_executable(), "board", "serve"};
  const board::Settings& settings = plan.settings;
  for (const auto& [option, value] : std::to_array<std::pair<const char*, std::string>>(
           {{"--listen", plan.server.address.text()},
            {"--url", settings.origin},
            {"--tls-cert", plan.server.certificate},
            {"--tls-key", plan.server.key},
            {"--max-tier", std::to_string(settings.most_tier)},
            {"--keep-days", std::to_string(settings.keep_days)},
            {"--keep-mb", std::to_string(settings.keep_bytes >> 20)}})) {
    if (!value.empty()) service.argv.insert(service.argv.end(), {option, value});
  }
  service.environment = sessions::lasting_variables(site.environment);
  // It may have a password, which arguments would show to every user.
  service.environment[kDatabaseVariable] = plan.database;
  const Background background(site);
  if (options.dry_run) {
    for (auto& [name, value] : service.environment) {
      if (board::is_postgres(value) || lowercase(name).ends_with("_proxy")) value = without_passwords(value);
    }
  } else {
    background.stop();
  }
  if (options.dry_run || options.launchd || daemon::has_systemd(site.environment)) {
    install_service(site, options, service);
  } else {
    background.start(site, service);
    say("there is no systemd for your user, so the board supervises itself, and logs to {}. After a reboot, "
        "run this again",
        inert(background.log().native()));
  }
  if (!options.dry_run)
    say("for a link that enrols a passkey, run: garth board invite{}",
        options.database.empty() ? "" : ", with the same --database");
  return 0;
}

int board_uninstall(const Options& options) {
  const Site site = Site::here();
  if (!options.dry_run && Background(site).stop()) {
    say("stopped the board");
  } else {
    remove_service(site, options, service_named());
  }
  return 0;
}

}  // namespace garth::cli
