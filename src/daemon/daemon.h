#pragma once

#include "control/catalog.h"
#include "supervisor/site.h"

namespace garth::daemon {

enum class Tenure : std::uint8_t {
  kWhileNeeded,  // It ends when it has nothing to do and is paired with no receiver.
  kUntilStopped,
};

// Returns the exit status. The first kind returns at once if another daemon is running; the second takes over
// from one of the first.
int run(supervisor::Site site, Tenure tenure);

control::Catalog::Host host_for(const supervisor::Site& site);

}  // namespace garth::daemon
