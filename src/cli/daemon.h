#pragma once

#include "cli/sessions.h"
#include "daemon/service.h"

namespace garth::cli {

// As a service where there is systemd, and else in the background.
void keep_daemon_running(SessionStore& opened);

// Heeds --dry-run and --launchd.
void install_service(const Site& site, const Options& options, const daemon::Service& service);
void remove_service(const Site& site, const Options& options, const daemon::Service& service);

// Under garth-helper, which starts it again if it crashes.
void start_supervised(const Site& site, std::vector<std::string> argv);

}  // namespace garth::cli
