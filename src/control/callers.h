#pragma once

#include <list>
#include <map>

#include "net/asio.h"
#include "sessions/scribe.h"

namespace garth::control {

// The hooks and waiters that are connected, and would pass something on to their agent.
class Callers {
 public:
  enum class Kind : std::uint8_t { kWaiter, kStop, kPermission };

  struct Setup {
    const sessions::Desk& desk;
    std::function<bool(const sessions::Reference&)> has_message_for;
    std::function<void()> on_change;
    std::function<void()> on_waiters_change;
  };

  Callers(net::Executor executor, Setup setup) : executor_(std::move(executor)), setup_(std::move(setup)) {}

  void expect(sessions::Scribe::Asking asking);

  // Both come after the spool has been read. One that there is nothing to wait for is let go at once.
  void admit_hook(sys::Channel channel, const std::string& job);
  void admit_waiter(sys::Channel channel, const std::string& box, const std::string& session);

  // Whether such a hook has left its job, and is about to call.
  bool is_coming(Kind kind, const sessions::Reference& session, std::string_view attention = {}) const;

  // A permission prompt's hook counts while it is coming, since the receiver may hear of the prompt first.
  bool has(Kind kind, const sessions::Reference& session, std::string_view attention = {}) const;

  // False if it has gone, and so has not passed it on.
  net::Task<bool> say(Kind kind, sessions::Reference session, std::string attention, std::string text);

  // Lets go of those that have nothing more to wait for.
  void review();

  std::vector<std::string> waiting() const;
  bool holds_hooks() const;

 private:
  struct Caller {
    Kind kind;
    sessions::Reference session;
    std::string attention;
    std::vector<std::string> holders;  // Of a waiter's session, when it called.
    net::Clock::time_point since;
    sys::Channel channel;

    bool is_orphan() const;
  };

  std::list<Caller>::const_iterator find(Kind kind, const sessions::Reference& session,
                                         std::string_view attention) const;
  bool may_stay(const Caller& caller) const;

  net::Executor executor_;
  Setup setup_;
  std::map<std::string, Caller> expected_;  // By job.
  std::list<Caller> callers_;
};

}  // namespace garth::control
