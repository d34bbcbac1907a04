#pragma once

#include "delivery/step.h"
#include "net/signal.h"
#include "sessions/chronicle.h"
#include "sessions/sink.h"

namespace garth::sessions {

// Takes the outbox to one sink: in order, and at least once.
class Sender {
 public:
  Sender(net::Executor executor, const Desk& desk, std::string name,
         std::function<std::shared_ptr<gateway::WebClient>()> client)
      : executor_(std::move(executor)), desk_(desk), name_(std::move(name)), client_(std::move(client)) {}

  // Until the sink is removed.
  static net::Task<> run(std::shared_ptr<Sender> sender);

  // After anything that could give it work, or end a wait.
  void wake() { woken_.notify(); }

  bool is_sending() const { return is_sending_; }
  bool is_behind() const { return is_behind_; }
  bool has_ended() const { return has_ended_; }

 private:
  struct Parcel : delivery::Batch {
    std::vector<std::string> events;
  };

  // False when there is nothing to do now.
  net::Task<bool> step(Sink sink);
  net::Task<> rediscover(Sink& sink);
  Parcel pack(const Sink& sink, const delivery::Cursor& cursor) const;
  void heed(const Sink& sink, const net::Reply& reply, const Parcel& parcel, delivery::Cursor& cursor);

  net::Executor executor_;
  const Desk& desk_;
  std::string name_;
  std::function<std::shared_ptr<gateway::WebClient>()> client_;
  net::Signal woken_;
  std::int64_t most_events_ = INT64_MAX;  // Halved when a batch is refused.
  bool is_sending_ = false;
  bool is_behind_ = true;
  bool has_ended_ = false;
};

// An event as a sink gets it, on one line, and made to fit. Empty if its tier has none of it.
std::string line_for(const json::value& event, View view, std::int64_t most_bytes);

}  // namespace garth::sessions
