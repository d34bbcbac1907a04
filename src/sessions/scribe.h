#pragma once

#include <functional>
#include <optional>

#include "sessions/chronicle.h"
#include "sys/rate_limit.h"

namespace garth::sessions {

// Moves jobs from the spool to the outbox: each once, and in order.
class Scribe {
 public:
  // A job whose hook may ask the daemon for an answer.
  struct Asking {
    std::string job;
    Reference session;
    std::string attention;  // Empty at the end of a turn.
  };

  struct Setup {
    // Whether a session that a command started there has yet to say its own id. Its jobs wait for that.
    std::function<bool(const spool::Job&)> awaits_id;
    std::function<void(Asking)> on_asking;
    std::function<void(const Reference&)> on_opened;  // An agent has just opened it.
    std::function<void(const std::string&)> complain;
  };

  Scribe(const Desk& desk, const spool::Spool& spool, Setup setup)
      : desk_(desk), spool_(spool), setup_(std::move(setup)) {}

  // Takes a moment's worth. Returns whether there is more.
  bool drain();

  // Ends the turns and attentions of agents that were killed.
  void close_the_abandoned();

  std::int64_t jobs_taken() const { return jobs_taken_; }
  bool has_heard_from_host() const { return has_heard_from_host_; }

 private:
  // False if it must wait.
  bool take_file(const std::string& name);
  bool take(const std::string& name, const spool::Job& job);

  const Desk& desk_;
  const spool::Spool& spool_;
  Setup setup_;
  RateLimit new_sessions_{1000, 0.5};  // By box: receivers keep each, and show each to the person.
  std::int64_t jobs_taken_ = 0;
  bool has_heard_from_host_ = false;
};

}  // namespace garth::sessions
