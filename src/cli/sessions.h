#pragma once

// What the commands for sessions, sinks and control share.

#include "cli/context.h"
#include "sessions/chronicle.h"
#include "sessions/sink.h"
#include "supervisor/web_setup.h"

namespace garth::cli {

// The machine's store of sessions, open.
struct SessionStore {
  SessionStore() = default;
  SessionStore(const SessionStore&) = delete;
  SessionStore& operator=(const SessionStore&) = delete;
  ~SessionStore() = default;

  net::Reply ask(gateway::WebRequest request) const;
  sessions::Discovery discover(const std::string& origin) const;

  // Gives the daemon this command's variables, and the changed settings.
  void apply();

  Site site = Site::here();
  spool::Spool spool{site.folders.state};
  sessions::Store store{spool};
  sessions::Desk desk{.store = store, .folders = site.folders, .environment = site.environment};
};

// An option's value, or for "-" the next line of stdin.
std::string secret_from(const std::optional<std::string>& option, std::string_view what);

void name_machine(SessionStore& opened, const Options& options);

// Or changes the one of that name, which keeps its place in the outbox.
void add_sink(SessionStore& opened, sessions::Sink sink, const Options& options);

// For `sink ls` and `doctor`.
std::vector<json::object> sink_rows(sessions::Store& store);

}  // namespace garth::cli
