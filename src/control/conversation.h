#pragma once

// How garth talks with an agent's process, with no I/O of its own. What the agent says may be anything.

#include <functional>
#include <memory>

#include "control/catalog.h"
#include "sessions/adapter.h"

namespace garth::control {

// How a turn went.
struct Answer {
  std::string_view outcome = "delivered";  // As an ack has it.
  std::string reply;
  std::string detail;
  bool was_cancelled = false;
};

class Conversation {
 public:
  struct Wire {
    std::function<void(std::string bytes)> write;
    std::function<void()> close_input;
    std::function<void(std::string_view id)> named;  // With the agent's own id for the session.
    std::function<void(std::string_view reply)> progressed;
    std::function<void(sessions::Draft)> used_tool;
    std::function<void(Answer)> finished;
  };

  static std::unique_ptr<Conversation> with(const Launch& launch, Wire wire);

  explicit Conversation(Wire wire) : wire_(std::move(wire)) {}
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  virtual ~Conversation() = default;

  // Begins a turn, which ends with `finished`.
  virtual void say(const std::string& text) = 0;
  virtual void hear(const json::value& message) = 0;

  // When its process has ended in a turn. `errors` is the last that it wrote to stderr.
  virtual Answer last_answer(int status, std::string_view errors);

  // False if it has no way to.
  virtual bool cancel() { return false; }

  // Whether it is in a turn of its own making, as when background work has woken it.
  virtual bool is_busy() const { return false; }

 protected:
  void send(const json::value& message) const;
  void add_to_reply(std::string_view text);
  void begin_paragraph();
  void note_refusal(std::string_view what);

  // With what was refused.
  Answer take_answer();

  Wire wire_;

 private:
  std::string reply_;
  std::vector<std::string> refused_;
};

std::unique_ptr<Conversation> acp_conversation(const Launch& launch, Conversation::Wire wire);

}  // namespace garth::control
