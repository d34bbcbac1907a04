// `garth board`.

#include "board/board.h"

#include <sys/stat.h>

#include "cli/daemon.h"
#include "cli/output.h"
#include "cli/qr_code.h"
#include "sessions/daemon_environment.h"
#include "sys/child.h"

namespace garth::cli {
namespace {

constexpr const char* kDatabaseVariable = "GARTH_BOARD_DATABASE";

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

void show_link(const std::string& link, std::string_view purpose) {
  show_qr_code(link);
  say("open this within a day to {}. It works once:\n  {}", purpose, link);
}

}  // namespace

int board_serve(const Options& options) {
  const Site site = Site::here();
  ::umask(077);
  board::Plan plan = plan_from(site, options);
  plan.web = supervisor::web_setup(site);
  plan.log = [last = std::string()](const std::string& message) mutable {
    if (std::exchange(last, message) != message) say_text(message);
  };
  plan.on_ready = [](const std::string& origin, const std::string& link) {
    if (!link.empty()) show_link(link, "enrol your passkey as the board's owner");
    say("the board is at {0}; to add a machine, run there: garth connect {0}", origin);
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
  if (!options.dry_run && !options.launchd && !daemon::has_systemd(site.environment))
    fail("there is no systemd for your user; have your own supervisor run: garth board serve");
  install_service(site, options, service);
  if (!options.dry_run)
    say("for a link that enrols a passkey, run: garth board invite{}",
        options.database.empty() ? "" : ", with the same --database");
  return 0;
}

int board_uninstall(const Options& options) {
  remove_service(Site::here(), options, service_named());
  return 0;
}

}  // namespace garth::cli
