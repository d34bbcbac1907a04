#pragma once

#include "sessions/adapter.h"
#include "sessions/home.h"
#include "sessions/store.h"
#include "sessions/transcript.h"

namespace garth::sessions {

// What all who write sessions' events need.
struct Desk {
  Store& store;
  const sys::Folders& folders;
  const Environment& environment;

  Home home_of(const Session& session) const { return {folders, environment, session.box}; }
};

// Writes one session's events at one moment, and keeps its state in step with them. For use in a transaction.
class Chronicle {
 public:
  Chronicle(const Desk& desk, Session session, std::int64_t time_ms, std::string hook_event = {});

  // Lets `write` add to a stored session, if there is one.
  static void edit(const Desk& desk, const Reference& reference,
                   const std::function<void(Chronicle&)>& write);

  Session& session() { return session_; }
  void save() { desk_.store.save(session_); }

  void tell(const Draft& event);

  // Takes what its transcript, its repository and the agent's settings say.
  void learn(Excerpt excerpt);
  void look_around();

  void begin_turn(std::string_view prompt, json::object data);
  void tell_of_tool(const Draft& event);
  void end_turn(std::string_view last_words, json::object data);
  void end(json::object data);

  void raise(Attention attention);
  void clear(const std::function<bool(const Attention&)>& is_over, std::string_view how);

  // For one sink, which has had none of its events.
  void introduce(std::string_view sink, bool knows_turns);

  // Erases all but its id, and asks every sink to do the same.
  void forget();

 private:
  void write(const Draft& event, std::int64_t seq, std::string_view only_for = {});
  void name_after(std::string_view prompt);
  json::object exchange(std::string_view last_words, bool is_final);
  void tell_of_files(const json::object& result);

  const Desk& desk_;
  Session session_;
  std::int64_t time_ms_;
  std::string hook_event_;
};

}  // namespace garth::sessions
