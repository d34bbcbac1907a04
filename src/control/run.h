#pragma once

#include "control/conversation.h"
#include "hosttools/processes.h"
#include "net/signal.h"
#include "net/stream.h"

namespace garth::control {

// An agent's process that the daemon holds. It does not outlive the daemon.
class Run : public std::enable_shared_from_this<Run> {
 public:
  struct Watcher {
    std::function<void(std::string_view id)> named;
    std::function<void(sessions::Draft)> used_tool;
  };

  Run(net::Executor executor, hosttools::Processes& processes, Launch launch, Watcher watcher);

  // Throws if it can't.
  void start(sys::Invocation invocation);

  net::Task<Answer> take_turn(std::string text, std::function<void(std::string_view)> on_progress);

  // False if the agent has no way to stop a turn.
  bool cancel() { return conversation_->cancel(); }

  // Marks it as closing. False if it was so already, or is taking a turn for us.
  bool retire() { return !is_in_turn_ && !std::exchange(is_closing_, true); }

  // Returns once its process has ended.
  static net::Task<> close(std::shared_ptr<Run> run);

  const Launch& launch() const { return launch_; }
  bool is_named() const { return is_named_; }
  bool is_in_turn() const { return is_in_turn_ || conversation_->is_busy(); }
  bool is_closing() const { return is_closing_; }
  bool has_ended() const { return status_.has_value(); }
  net::Clock::time_point last_used() const { return last_used_; }

 private:
  void take_output(hosttools::Stream stream, std::string_view bytes);
  void flush();
  static net::Task<> keep_writing(std::shared_ptr<Run> run);

  net::Executor executor_;
  hosttools::Processes& processes_;
  Launch launch_;
  std::unique_ptr<Conversation> conversation_;
  std::unique_ptr<net::Stream> input_;
  pid_t group_ = 0;
  std::string unwritten_;
  std::string line_;
  std::string errors_;
  std::optional<Answer> answer_;
  std::optional<int> status_;
  std::function<void(std::string_view)> on_progress_;
  net::Signal changed_;
  net::Clock::time_point last_used_ = net::Clock::now();
  bool is_named_ = false;
  bool is_in_turn_ = false;
  bool is_writing_ = false;
  bool ends_input_ = false;
  bool is_closing_ = false;
};

}  // namespace garth::control
