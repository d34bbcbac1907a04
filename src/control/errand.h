#pragma once

#include "control/callers.h"
#include "control/catalog.h"
#include "control/order.h"
#include "hosttools/processes.h"
#include "sys/box_dir.h"

namespace garth::control {

// What every way of delivering works with.
struct Means {
  const sessions::Desk& desk;
  Catalog& catalog;
  Callers& callers;
  hosttools::Processes& processes;
  std::function<void()> read_spool;
  std::function<void()> on_events;

  void edit(const sessions::Reference& session,
            const std::function<void(sessions::Chronicle&)>& write) const {
    sessions::Chronicle::edit(desk, session, write);
    on_events();
  }
};

// One order on its way.
struct Errand {
  const Order& order;
  Settings settings;
  sessions::Session session;
  std::string text;  // With its files.
  std::optional<sys::BoxDir> folder;
  bool was_heard = false;  // By a process of ours. A later turn may need its files, even if this one fails.

  bool is_start() const { return order.command.kind == "start"; }

  // The line in front also keeps the text from being read as an option or a slash command.
  std::string framed() const {
    return sessions::framed(order.receiver.substr(order.receiver.find("://") + 3), text);
  }
};

}  // namespace garth::control
