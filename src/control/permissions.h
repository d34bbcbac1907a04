#pragma once

#include "control/callers.h"
#include "control/catalog.h"
#include "control/order.h"
#include "hosttools/processes.h"

namespace garth::control {

// Carries a signed answer to an agent's permission prompt, or to a box's approval queue.
struct Permissions {
  const sessions::Desk& desk;
  const Catalog& catalog;
  Callers& callers;
  hosttools::Processes& processes;

  // Returns the ack.
  net::Task<json::object> answer(Order order, sessions::Session session) const;
};

}  // namespace garth::control
