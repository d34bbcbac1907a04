#pragma once

#include "control/lanes.h"
#include "control/mailbox.h"
#include "control/permissions.h"

namespace garth::control {

// The machine's side of control: a mailbox for each receiver, and what is done with each kind of command.
class Steering {
 public:
  struct Setup {
    const sessions::Desk& desk;
    const spool::Spool& spool;
    Catalog::Host host;
    std::function<std::shared_ptr<gateway::WebClient>()> client;
    std::function<void()> read_spool;
    std::function<void()> on_events;
    std::function<void(const std::string& origin)> on_back;
    std::function<void(const std::string&)> log;
  };

  Steering(const net::Executor& executor, Setup setup);

  // Takes up the stored settings.
  void reload();

  // After sessions have changed, and now and then.
  void review();

  Callers& callers() { return callers_; }
  Runs& runs() { return lanes_.runs(); }
  void end_agents() { processes_.kill_all(); }

  bool is_paired() const { return !mailboxes_.empty(); }
  bool is_idle() const;

  // For each receiver, why it can't be reached, or "".
  json::object troubles() const;

 private:
  void obey(Order order);
  void start(Order& order, const Settings& settings);
  void add_key(const Order& order);
  net::Task<> answer(Order order, sessions::Session session);
  void greet_within(net::Clock::duration delay);
  void hold_locks(const Settings& settings);

  net::Executor executor_;
  Setup setup_;
  Catalog catalog_;
  hosttools::Processes processes_;
  Callers callers_;
  Lanes lanes_;
  std::map<std::string, std::shared_ptr<Mailbox>> mailboxes_;
  sys::Fd steering_lock_;
  sys::Fd approving_lock_;
};

}  // namespace garth::control
