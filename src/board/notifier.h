#pragma once

#include "board/call.h"
#include "board/pool.h"
#include "board/web_push.h"
#include "sys/rate_limit.h"

namespace garth::board {

// Tells phones that a session needs the person. It tries three times, and keeps nothing across a restart.
class Notifier {
 public:
  Notifier(const net::Executor& executor, Pool& pool, const Settings& settings, PushSender push,
           gateway::WebClient::Setup web)
      : executor_(executor),
        pool_(pool),
        settings_(settings),
        push_(std::move(push)),
        client_(executor, std::move(web)) {}

  void notify(Alert alert);

  std::int64_t sent() const { return sent_; }
  std::int64_t failed() const { return failed_; }

 private:
  net::Task<> send_to_all(Alert alert);
  net::Task<> send(Row target, Alert alert, bool may_be_private);
  net::Task<> note(const Row& target, int status);
  gateway::WebRequest request_for(const Row& target, const Alert& alert) const;

  net::Executor executor_;
  Pool& pool_;
  const Settings& settings_;
  PushSender push_;
  gateway::WebClient client_;
  // So that neither a session nor all of them can bury a phone.
  RateLimit for_session_{3, 1.0 / 60};
  RateLimit for_account_{30, 0.2};
  std::int64_t sent_ = 0;
  std::int64_t failed_ = 0;
};

}  // namespace garth::board
