#pragma once

// A command's way to the daemon.

#include "net/json.h"
#include "sessions/store.h"
#include "supervisor/site.h"

namespace garth::daemon {

// Returns its status, or null if none is running.
json::value ask_if_running(const spool::Spool& spool, std::string_view request);

// Starts one if it must. Throws if that fails.
json::value ask(const supervisor::Site& site, std::string_view request);

// So that the store has all that hooks have said so far.
void flush(const supervisor::Site& site);

// After a change to sinks or to control.
void apply_settings(const supervisor::Site& site, sessions::Store& store);

// Returns once it has ended.
void stop(const spool::Spool& spool);

}  // namespace garth::daemon
