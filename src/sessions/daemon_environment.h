#pragma once

// The daemon may be started by an agent's hook, or by systemd. It takes the person's variables from a file.

#include "spool/spool.h"

namespace garth::sessions {

// Those that say where things are. No key or token is among them, but a proxy's address may have a login.
Environment lasting_variables(const Environment& environment);

void save_environment(const spool::Spool& spool, const Environment& environment);
Environment saved_environment(const spool::Spool& spool);

}  // namespace garth::sessions
