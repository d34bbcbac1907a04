#pragma once

#include <deque>
#include <map>

#include "control/admission.h"
#include "control/callers.h"
#include "control/run.h"

namespace garth::control {

// Brings starts and prompts to their sessions: one at a time for each, in order, and never as a second
// writer.
class Lanes {
 public:
  struct Setup {
    const sessions::Desk& desk;
    Catalog& catalog;
    Callers& callers;
    hosttools::Processes& processes;
    std::function<void()> read_spool;
    std::function<void()> on_events;
  };

  Lanes(net::Executor executor, Setup setup) : executor_(std::move(executor)), setup_(std::move(setup)) {}

  void add(const sessions::Reference& session, Order order);

  // Returns the ack.
  json::object cancel(const sessions::Reference& session);

  // After anything that could let a message go on.
  void wake() { changed_.notify(); }

  // Ends processes that have been idle for long, or the one whose session someone else has opened.
  void close_idle();
  void close_if_idle(const sessions::Reference& session);

  bool has_message_for(const sessions::Reference& session) const;
  bool awaits_id(const spool::Job& job) const;
  std::int64_t starts() const;
  bool is_idle() const { return lanes_.empty(); }

 private:
  struct Lane {
    sessions::Reference session;
    std::deque<Order> orders;
    std::shared_ptr<Run> run;
    bool is_working = false;
  };

  // One order on its way.
  struct Errand {
    const Order& order;
    Settings settings;
    sessions::Session session;
    std::string text;  // With its files.
    std::optional<sys::BoxDir> folder;

    std::string framed() const;
  };

  std::shared_ptr<Lane> find(const sessions::Reference& session) const;
  net::Task<> work(std::shared_ptr<Lane> lane);
  net::Task<json::object> deliver(Lane& lane, const Order& order);
  std::optional<json::object> refresh(const Lane& lane, Errand& errand);

  // These are empty when it must be tried again.
  net::Task<std::optional<json::object>> try_to_deliver(Lane& lane, Errand& errand);
  net::Task<std::optional<json::object>> hand_over(Errand& errand, Callers::Kind kind);
  net::Task<std::optional<json::object>> launch(Lane& lane, Errand& errand, bool forks);

  net::Task<json::object> take_turn(Lane& lane, Errand& errand, std::string mode);
  net::Task<> close(Lane& lane);
  bool is_held_by_another(const sessions::Session& session) const;
  void make_room();
  void edit(const sessions::Reference& session, const std::function<void(sessions::Chronicle&)>& write) const;

  net::Executor executor_;
  Setup setup_;
  std::vector<std::shared_ptr<Lane>> lanes_;
  net::Signal changed_;
};

}  // namespace garth::control
