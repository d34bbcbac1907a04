#pragma once

// Where hooks leave their jobs for the daemon, and how they reach it. garth-helper has this too, so it uses
// nothing but sys.

#include <string>
#include <vector>

#include "spool/job.h"
#include "sys/channel.h"

namespace garth::spool {

// The messages on the daemon's socket.
namespace protocol {

// These two are answered by kWait at once, and in time by kSay. Or the daemon hangs up.
constexpr std::string_view kAsk = "ask";        // A job's name.
constexpr std::string_view kListen = "listen";  // The box's checkout, or ""; a session.
constexpr std::string_view kWait = "wait";
constexpr std::string_view kSay = "say";  // What to print. It counts as delivered only after kSaid.
constexpr std::string_view kSaid = "said";
constexpr std::string_view kRefused = "refused";  // Why.

// These are answered by kStatus.
constexpr std::string_view kReload = "reload";  // Take up changed settings.
constexpr std::string_view kFlush = "flush";    // Read what is in the spool.
constexpr std::string_view kStop = "stop";
constexpr std::string_view kStatus = "status";  // As JSON.

}  // namespace protocol

constexpr std::size_t kMostPayloadBytes = std::size_t{48} << 20;

class Spool {
 public:
  explicit Spool(const Path& state) : state_(state), folder_(state / "sessions") {}

  const Path& folder() const { return folder_; }
  Path jobs() const { return folder_ / "spool"; }
  Path database() const { return folder_ / "sessions.db"; }
  Path environment() const { return folder_ / "environment"; }
  Path log() const { return folder_ / "log"; }
  Path socket() const { return folder_ / "socket"; }
  Path lock() const { return folder_ / "lock"; }
  Path wanted_mark() const { return folder_ / "wanted"; }  // There while a sink or a receiver is set up.

  // The daemon holds the first while it is paired. It holds the second while approvals can be given from
  // afar, for the folders packed in it.
  Path steering_lock() const { return folder_ / "steering"; }
  Path approving_lock() const { return folder_ / "approving"; }

  // Returns its name.
  std::string add(const Job& job) const;

  // Oldest first.
  std::vector<std::string> waiting() const;

  // Starts a daemon in the background, unless one is running.
  void wake(const Path& helper) const;

  bool is_steered() const;
  bool is_approving(const Path& checkout) const;

  // Has no descriptor when no daemon listens. It waits only a moment for one that does not read or write.
  sys::Channel call() const;

 private:
  Path state_;
  Path folder_;
};

// So that a peer which has been stopped stalls nobody.
void limit_blocking(int socket);

// For `garth wait`. It waits through the daemon's restarts.
void print_next_message(const Spool& spool, const Path& helper, const std::string& session);

// The one that was given, or else the one that the agent's variables name.
std::string session_to_wait_for(std::string_view given, const Environment& environment);

}  // namespace garth::spool
