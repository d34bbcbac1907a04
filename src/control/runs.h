#pragma once

#include "control/errand.h"
#include "control/run.h"

namespace garth::control {

// The agents' processes that the daemon holds, at most one for each session, and the turns that they take.
class Runs {
 public:
  Runs(net::Executor executor, const Means& means) : executor_(std::move(executor)), means_(means) {}

  // Null if none is held.
  std::shared_ptr<Run> find(const sessions::Reference& session) const;

  // Whether the turns of other sessions leave room for one more.
  bool has_room(const sessions::Reference& session) const;

  // For the errand's session, or for a copy of it that has the id `copy`. Throws if it can't.
  std::shared_ptr<Run> start(const Errand& errand, const std::string& copy);

  // Returns the ack.
  net::Task<json::object> take_turn(const Errand& errand, std::string mode);
  json::object cancel(const sessions::Reference& session) const;

  net::Task<> close(std::shared_ptr<Run> run);
  void close_if_idle(const sessions::Reference& session);

  // Lets go of processes that have ended, or been idle for long.
  void close_idle();

  // Whether a hook's job may be of a session whose process has yet to give its id.
  bool awaits_id(const spool::Job& job) const;

  bool is_empty() const { return held_.empty(); }

 private:
  struct Held {
    sessions::Reference session;
    std::shared_ptr<Run> run;
  };

  Run::Watcher watcher_for(const sessions::Reference& session) const;
  void note_end_of_turn(const sessions::Reference& session, const Answer& answer) const;
  net::Task<> close_unawaited(std::shared_ptr<Run> run);
  void make_room();
  void end_lost_turns() const;

  net::Executor executor_;
  const Means& means_;
  std::vector<Held> held_;
  bool has_ended_lost_turns_ = false;
};

}  // namespace garth::control
