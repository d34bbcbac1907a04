#pragma once

#include <deque>

#include "control/admission.h"
#include "control/runs.h"
#include "sys/clock.h"

namespace garth::control {

// Brings starts and prompts to their sessions: one at a time for each, in order, and never as a second
// writer.
class Lanes {
 public:
  Lanes(const net::Executor& executor, Means means)
      : executor_(executor), means_(std::move(means)), runs_(executor, means_) {}

  void add(const sessions::Reference& session, Order order);

  // After anything that could let a message go on.
  void wake() { changed_.notify(); }

  Runs& runs() { return runs_; }

  // Whether the session's Stop hook should wait.
  bool has_message_for(const sessions::Reference& session) const;

  std::int64_t starts() const;
  bool is_idle() const { return lanes_.empty() && runs_.is_empty(); }

 private:
  // There is one only while it has orders.
  struct Lane {
    sessions::Reference session;
    std::deque<Order> orders;
    int stops = 0;  // How many of them its Stop hook has taken.

    bool can_use_stop() const;
  };

  std::shared_ptr<Lane> find(const sessions::Reference& session) const;
  net::Task<> work(std::shared_ptr<Lane> lane);
  net::Task<json::object> deliver(Lane& lane, const Order& order);
  std::optional<json::object> refresh(const Lane& lane, Errand& errand);

  // These two are empty when it must be tried again.
  net::Task<std::optional<json::object>> try_to_deliver(Lane& lane, Errand& errand);
  net::Task<std::optional<json::object>> try_held_process(Errand& errand);

  net::Task<json::object> launch(Lane& lane, Errand& errand, bool forks);

  net::Executor executor_;
  Means means_;
  Runs runs_;
  std::vector<std::shared_ptr<Lane>> lanes_;
  net::Signal changed_;
  std::int64_t born_ms_ = sys::now_ms();
};

}  // namespace garth::control
