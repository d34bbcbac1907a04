// `garth daemon`.

#include "cli/daemon.h"

#include <pwd.h>
#include <unistd.h>

#include <thread>

#include "box/survey.h"
#include "cli/output.h"
#include "daemon/client.h"
#include "daemon/daemon.h"
#include "daemon/upgrade.h"
#include "sessions/daemon_environment.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::cli {
namespace {

using daemon::Manager;

daemon::Service service_for(const Site& site) {
  return {.name = "garth",
          .description = "garth: session events and signed commands",
          .argv = {daemon::called_program(site.folders.state), "daemon"},
          .environment = sessions::lasting_variables(site.environment)};
}

Manager manager_for(const Options& options) {
  return options.launchd ? Manager::kLaunchd : Manager::kSystemd;
}

void carry_out(const Site& site, const Options& options, const daemon::ServicePlan& plan) {
  if (!options.dry_run) {
    for (const auto& remark : daemon::carry_out(plan, site.environment)) say_text(remark);
    say("{} {}", plan.content.empty() ? "removed" : "installed", inert(plan.file.native()));
    return;
  }
  print_line("# {} {}", plan.content.empty() ? "remove" : "write", inert(plan.file.native()));
  if (!plan.content.empty()) print_text(plan.content);
  for (const auto& step : plan.steps) {
    std::string line = "# run";
    for (const auto& word : step.argv) line += " " + inert(shell_word(word));
    print_text(line);
  }
}

// With this command's whole environment, which agents on the host may need for their logins.
void start_in_background(const Site& site) {
  const spool::Spool spool(site.folders.state);
  daemon::stop(spool);
  start_supervised(site, {daemon::called_program(site.folders.state), "daemon", "--for", site.folders.state});
  for (int count = 0; count < 2000 && daemon::ask_if_running(spool, spool::protocol::kStatus).is_null();
       ++count)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// For a daemon that a hook has started, with no variables. The hook's own HOME may be the agent's choice.
Path home_with(const Path& state) {
  constexpr std::string_view kUsualPlace = "/.local/state/garth";
  const passwd* user = ::getpwuid(::getuid());
  Path listed = user != nullptr ? user->pw_dir : "";
  const std::string& text = state.native();
  if (!text.ends_with(kUsualPlace) || sys::resolve(listed.native() + std::string(kUsualPlace)).real == state)
    return listed;
  return text.substr(0, text.size() - kUsualPlace.size());
}

}  // namespace

void start_supervised(const Site& site, std::vector<std::string> argv) {
  argv.insert(argv.begin(), {box::find_helper(), "--supervise"});
  sys::run({.argv = std::move(argv), .environment = site.environment});
}

void install_service(const Site& site, const Options& options, const daemon::Service& service) {
  box::Reach(site.folders.state, {}, {}).require_outside(service.argv.front(), "the program");
  carry_out(site, options, daemon::plan_install(service, manager_for(options), site.folders));
}

void remove_service(const Site& site, const Options& options, const daemon::Service& service) {
  const auto plan = daemon::plan_removal(service, manager_for(options), site.folders);
  if (sys::exists(plan.file) || options.dry_run) {
    carry_out(site, options, plan);
  } else {
    say("no such service is installed");
  }
}

void keep_daemon_running(SessionStore& opened) {
  sessions::save_environment(opened.spool, opened.site.environment);
  const json::value running = daemon::ask_if_running(opened.spool, spool::protocol::kStatus);
  const bool is_on_demand = net::member(running, "on_demand") != false;
  if (is_on_demand && net::is_true_at(running, "busy")) {
    say("the daemon has agents running, so it goes on with the variables that it has; to start it afresh "
        "with this shell's, run: garth daemon start");
  } else if (is_on_demand) {
    try {
      if (!daemon::has_systemd(opened.site.environment)) fail("there is no systemd");
      install_service(opened.site, {}, service_for(opened.site));
    } catch (const std::exception& error) {
      start_in_background(opened.site);
      say("the daemon runs in the background, and not as a service ({}). After a reboot, run: garth daemon "
          "start",
          error.what());
    }
  }
  opened.apply();
}

int daemon_run(const Options& options) {
  if (options.state.empty()) {
    Site site = Site::at("/");
    // A unit's variables are those of the day that it was written.
    if (sys::variable(site.environment, "SYSTEMD_EXEC_PID") != std::to_string(::getpid()))
      sessions::save_environment(spool::Spool(site.folders.state), site.environment);
    return daemon::run(std::move(site), daemon::Tenure::kUntilStopped);
  }
  ::setenv("HOME", home_with(options.state).c_str(), 0);
  for (const auto& [name, value] : sessions::saved_environment(spool::Spool(options.state)))
    ::setenv(name.c_str(), value.c_str(), 1);
  Site site = Site::at("/");
  site.folders.state = options.state;
  return daemon::run(std::move(site), daemon::Tenure::kWhileNeeded);
}

int daemon_start(const Options& /*options*/) {
  const Site site = Site::here();
  const spool::Spool spool(site.folders.state);
  sessions::save_environment(spool, site.environment);
  const auto installed = daemon::plan_install(service_for(site), Manager::kSystemd, site.folders);
  if (sys::exists(installed.file) && daemon::has_systemd(site.environment)) {
    install_service(site, {}, service_for(site));
  } else {
    start_in_background(site);
  }
  say("the daemon is running, as process {}",
      json::serialize(daemon::ask(site, spool::protocol::kStatus).at("pid")));
  return 0;
}

int daemon_stop(const Options& /*options*/) {
  daemon::stop(spool::Spool(Site::here().folders.state));
  return 0;
}

int daemon_status(const Options& options) {
  const spool::Spool spool(Site::here().folders.state);
  const json::value running = daemon::ask_if_running(spool, spool::protocol::kStatus);
  const json::object row{{"running", running.is_object()},
                         {"pid", net::member(running, "pid")},
                         {"version", net::member(running, "version")},
                         {"unread", spool.waiting().size()},
                         {"log", spool.log().native()}};
  print_rows(std::vector(1, row), options.json, "");
  return 0;
}

int daemon_install(const Options& options) {
  const Site site = Site::here();
  if (!options.dry_run && !options.launchd && !daemon::has_systemd(site.environment)) {
    say("there is no systemd for your user, so the daemon supervises itself. After a reboot, run: garth "
        "daemon start");
    return daemon_start(options);
  }
  if (!options.dry_run) sessions::save_environment(spool::Spool(site.folders.state), site.environment);
  install_service(site, options, service_for(site));
  return 0;
}

int daemon_uninstall(const Options& options) {
  const Site site = Site::here();
  remove_service(site, options, service_for(site));
  return 0;
}

}  // namespace garth::cli
