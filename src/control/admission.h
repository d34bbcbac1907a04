#pragma once

// What this machine's own policy says to a verified command. A refusal is its ack.

#include <expected>

#include "control/catalog.h"
#include "control/order.h"
#include "sessions/chronicle.h"

namespace garth::control {

template <class T>
using Admitted = std::expected<T, json::object>;

// The session that a command is for, with its real folder, which is an allowed one.
Admitted<sessions::Session> admit_session(const sessions::Desk& desk, const Settings& settings,
                                          const sessions::Reference& reference);

// The session that a start would make.
Admitted<sessions::Session> admit_start(sessions::Store& store, Catalog& catalog, const Settings& settings,
                                        const Order& order);

// What a start runs with, for its acks.
json::object applied_to(const sessions::Session& session);

// The copy that takes a session's messages, or else itself.
sessions::Reference follow_forks(sessions::Store& store, sessions::Reference reference);

}  // namespace garth::control
