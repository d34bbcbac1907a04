// `garth control`, but for pairing and `verify`; and `garth wait`.

#include "cli/control.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "box/survey.h"
#include "cli/output.h"
#include "control/hello.h"
#include "daemon/client.h"
#include "daemon/daemon.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::cli {
namespace {

using control::Receiver;

std::string_view meaning_of(std::string_view mode) {
  if (mode == "auto") return "a session may do what its agent's own automatic approval allows";
  if (mode == "safe") return "a session may do nothing that needs approval";
  return "a session runs as your own do, which in a box is with no permission prompts";
}

void change(SessionStore& opened, const std::function<void(control::Settings&)>& edit) {
  control::Settings::edit(opened.store, edit);
  daemon::apply_settings(opened.site, opened.store);
}

// By its id, or the start of it.
std::string key_named(const control::Settings& settings, const std::string& word) {
  constexpr std::size_t kShortest = 6;
  if (word.size() < kShortest) fail("give at least {} characters of the key's id", kShortest);
  std::set<std::string> ids;
  for (const Receiver& receiver : settings.receivers) {
    for (const control::TrustedKey& key : receiver.keys) {
      if (key.id().starts_with(word)) ids.insert(key.id());
    }
  }
  if (ids.empty()) fail("no key's id starts with \"{}\"; garth control keys lists them", inert(word));
  if (ids.size() > 1 && !ids.contains(word))
    fail("\"{}\" could be any of these; name one: {}", inert(word), fmt::join(ids, ", "));
  return *ids.begin();
}

}  // namespace

void require_inherit(const sessions::Discovery& receiver) {
  if (net::is_true_at(receiver.control(), "inherit")) return;
  fail(
      "{} doesn't know inherit mode yet; it would show this machine as safe while the sessions that you "
      "message run with no permission flag. Choose safe or auto",
      receiver.origin);
}

control::Folder folder_named(const Site& site, const std::string& word, bool is_boxed) {
  const sys::Resolution folder = sys::resolve(site.directory / site.folders.expand(word));
  if (!sys::is_directory(folder.real)) fail("{} is not a folder; name one that exists", inert(word));
  if (const auto link = box::Reach(site.folders.state, {}, {}).planted_link(folder))
    fail("{} is a link that a box could have made; name the folder itself", inert(link->native()));
  return {.path = folder.real, .is_boxed = is_boxed};
}

void allow_folder(control::Settings& settings, const control::Folder& folder) {
  std::erase_if(settings.folders, [&](const control::Folder& other) { return other.path == folder.path; });
  settings.folders.push_back(folder);
}

int control_status(const Options& options) {
  SessionStore opened;
  const auto settings = control::Settings::read(opened.store);
  const json::value running = daemon::ask_if_running(opened.spool, spool::protocol::kStatus);
  control::Catalog catalog(daemon::host_for(opened.site));
  json::object status = control::describe_machine(opened.store, catalog, settings, true);
  json::array receivers;
  for (const Receiver& receiver : settings.receivers) {
    const std::string_view trouble = running.is_object()
                                         ? net::text_at(net::member(running, "receivers"), receiver.origin)
                                         : "the daemon is not running; run: garth daemon start";
    receivers.emplace_back(json::object{{"url", receiver.origin},
                                        {"machine", receiver.machine},
                                        {"keys", receiver.keys.size()},
                                        {"trouble", trouble.empty() ? json::value() : json::value(trouble)}});
    if (!options.json)
      print_line("receiver  {}: {}", receiver.origin, trouble.empty() ? "connected" : inert(trouble));
  }
  if (options.json) {
    status["receivers"] = std::move(receivers);
    print_json(status);
    return 0;
  }
  if (receivers.empty()) print_line("receiver  none; to pair, run: garth connect URL");
  print_line("machine   {}", inert(opened.store.machine_name()));
  print_line("mode      {}: {}", settings.mode, meaning_of(settings.mode));
  for (const auto& folder : settings.folders)
    print_line("folder    {}{}", inert(folder.path), folder.is_boxed ? "" : " (unboxed)");
  for (const control::Drivable* agent : catalog.installed()) {
    const auto levels = catalog.levels(*agent, settings);
    print_line("agent     {}: starts at {}{}{}", agent->harness, catalog.usual_level(*agent, settings),
               levels.empty() ? "" : ", and can be asked for ", fmt::join(levels, ", "));
  }
  return 0;
}

int control_mode(const Options& options) {
  SessionStore opened;
  const auto settings = control::Settings::read(opened.store);
  if (options.mode.empty()) {
    print_text(settings.mode);
    return 0;
  }
  for (const Receiver& receiver : settings.receivers) {
    if (options.mode == control::kInherit) require_inherit(opened.discover(receiver.origin));
  }
  change(opened, [&](control::Settings& stored) { stored.mode = options.mode; });
  say("the mode is {}: {}", options.mode, meaning_of(options.mode));
  return 0;
}

int control_limits(const Options& options) {
  SessionStore opened;
  control::Settings::edit(opened.store, [&](control::Settings& settings) {
    settings.starts_at_once = options.at_once.value_or(settings.starts_at_once);
    settings.starts_hourly = options.hourly.value_or(settings.starts_hourly);
    print_line("commands may start {} sessions at once, and {} in an hour", settings.starts_at_once,
               settings.starts_hourly);
  });
  return 0;
}

int control_keys(const Options& options) {
  SessionStore opened;
  std::vector<json::object> rows;
  for (const Receiver& receiver : control::Settings::read(opened.store).receivers) {
    for (const control::TrustedKey& key : receiver.keys) {
      rows.push_back({{"id", key.id()},
                      {"kind", key.key.contains("type") ? "device" : "passkey"},
                      {"name", key.name},
                      {"receiver", receiver.origin},
                      {"added", time_for(options.json, key.added_ms)},
                      {"confirms", key.can_confirm}});
    }
  }
  print_rows(rows, options.json, "no key is trusted; to pair, run: garth connect URL");
  return 0;
}

int control_keys_remove(const Options& options) {
  if (options.words.empty()) fail("name a key; garth control keys lists them");
  SessionStore opened;
  change(opened, [&](control::Settings& settings) {
    for (const auto& word : options.words) {
      const std::string id = key_named(settings, word);
      for (Receiver& receiver : settings.receivers)
        std::erase_if(receiver.keys, [&](const control::TrustedKey& key) { return key.id() == id; });
    }
  });
  say("commands signed by {} are refused from now on", options.words.size() == 1 ? "that key" : "those keys");
  return 0;
}

int control_folders(const Options& options) {
  SessionStore opened;
  std::vector<json::object> rows;
  for (const auto& folder : control::Settings::read(opened.store).folders)
    rows.push_back({{"folder", folder.path}, {"boxed", folder.is_boxed}});
  print_rows(rows, options.json, "no folder is allowed; run: garth control folders add FOLDER");
  return 0;
}

int control_folders_add(const Options& options) {
  SessionStore opened;
  change(opened, [&](control::Settings& settings) {
    for (const auto& word : options.words)
      allow_folder(settings, folder_named(opened.site, word, !options.unboxed));
  });
  say("signed commands may act there, and start sessions {}",
      options.unboxed ? "on the host, outside any box" : "in a box");
  return 0;
}

int control_folders_remove(const Options& options) {
  SessionStore opened;
  change(opened, [&](control::Settings& settings) {
    for (const auto& word : options.words) {
      const Path named = sys::normalized(opened.site.directory / opened.site.folders.expand(word));
      const auto is_it = [&](const control::Folder& folder) {
        return folder.path == named || folder.path == sys::resolve(named).real;
      };
      if (std::erase_if(settings.folders, is_it) == 0)
        fail("{} is not listed; garth control folders lists those that are", inert(word));
    }
  });
  return 0;
}

int control_off(const Options& options) {
  SessionStore opened;
  std::vector<Receiver> leaving;
  change(opened, [&](control::Settings& settings) {
    if (options.words.empty()) leaving = settings.receivers;
    for (const auto& word : options.words) {
      const Receiver* named = settings.receiver(sessions::Discovery::parse_address(word).origin());
      if (named == nullptr) fail("this machine is not paired with {}; see garth control status", inert(word));
      leaving.push_back(*named);
    }
    std::erase_if(settings.receivers, [&](const Receiver& one) {
      return std::ranges::count(leaving, one.origin, &Receiver::origin) > 0;
    });
  });
  if (leaving.empty()) say("this machine is paired with no receiver");
  for (const Receiver& receiver : leaving) {
    say("commands from {} are no longer taken", receiver.origin);
    try {
      const net::Reply reply =
          opened.ask(sessions::json_request("POST", receiver.endpoint + "/off", receiver.token, "{}"));
      if (reply.head.status / 100 != 2 && reply.head.status != 401) throw Error(sessions::describe(reply));
    } catch (const std::exception& error) {
      say("it could not be told, so remove this machine there yourself: {}", error.what());
    }
    for (const sessions::Sink& sink : sessions::read_sinks(opened.store)) {
      if (sink.origin == receiver.origin)
        say("session events still go there; to end that, run: garth sink rm {}",
            inert(shell_word(sink.name)));
    }
  }
  return 0;
}

int wait_for_message(const Options& options) {
  const Site site = Site::here();
  spool::print_next_message(spool::Spool(site.folders.state), box::find_helper(),
                            spool::session_to_wait_for(options.session, site.environment));
  return 0;
}

}  // namespace garth::cli
