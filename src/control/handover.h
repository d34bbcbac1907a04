#pragma once

#include "control/errand.h"
#include "net/signal.h"

namespace garth::control {

// Gives a message to a session that someone else runs, through its waiter or its Stop hook, and awaits the
// reply. Returns the ack, or nothing if that caller has gone. `changed` tells of changes to sessions.
net::Task<std::optional<json::object>> hand_over(net::Executor executor, const Means& means,
                                                 net::Signal& changed, const Errand& errand,
                                                 Callers::Kind kind);

}  // namespace garth::control
