#include "control/callers.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "control/settings.h"
#include "net/waiting.h"
#include "sys/clock.h"
#include "sys/process_mark.h"

namespace garth::control {
namespace {

using namespace std::chrono_literals;
namespace protocol = spool::protocol;

constexpr std::size_t kMostWaiters = 500;
constexpr std::size_t kMostHooks = 200;
constexpr auto kLongestExpected = 2s;
constexpr auto kLongestHeld = 120s;

}  // namespace

// A waiter can outlive its agent, and nobody would read what it printed.
bool Callers::Caller::is_orphan() const {
  return !holders.empty() && std::ranges::none_of(holders, sys::is_running);
}

void Callers::expect(sessions::Scribe::Asking asking) {
  if (expected_.size() >= kMostHooks) expected_.erase(expected_.begin());
  expected_.insert_or_assign(asking.job,
                             Caller{.kind = asking.attention.empty() ? Kind::kStop : Kind::kPermission,
                                    .session = std::move(asking.session),
                                    .attention = std::move(asking.attention),
                                    .since = net::Clock::now()});
}

void Callers::admit_hook(sys::Channel channel, const std::string& job) {
  auto expected = expected_.extract(job);
  if (!expected) return;
  Caller& caller = expected.mapped();
  caller.channel = std::move(channel);
  const auto session = setup_.desk.store.find(caller.session);
  const Settings settings = Settings::read(setup_.desk.store);
  const bool can_be_answered = session && settings.folder_with(sys::resolve(session->folder).real) != nullptr;
  if (can_be_answered && callers_.size() < kMostWaiters + kMostHooks && may_stay(caller) &&
      caller.channel.send(protocol::kWait))
    callers_.push_back(std::move(caller));
  setup_.on_change();
}

void Callers::admit_waiter(sys::Channel channel, const std::string& box, const std::string& session) {
  const auto refuse = [&](const std::string& why) { channel.send(protocol::kRefused, {why}); };
  const auto own = sessions::Reference::parse(session);
  auto known = own ? setup_.desk.store.find_by_own_id(box, *own) : std::nullopt;
  if (own && !known) known = setup_.desk.store.find(*own);
  if (Settings::read(setup_.desk.store).receivers.empty()) {
    refuse("this machine is paired with no receiver; run: garth connect URL");
  } else if (!known || known->box != box) {
    refuse(box.empty() ? "no such session began on the host; name one as HARNESS:ID, from garth sessions"
                       : "this box has no such session; name one as HARNESS:ID");
  } else if (std::ranges::count(callers_, Kind::kWaiter, &Caller::kind) >= std::ptrdiff_t{kMostWaiters}) {
    refuse(fmt::format("{} sessions are waiting already", kMostWaiters));
  } else if (channel.send(protocol::kWait)) {
    if (!known->is_held()) known->holders.clear();
    callers_.push_back({.kind = Kind::kWaiter,
                        .session = known->reference(),
                        .holders = known->holders,
                        .channel = std::move(channel)});
    setup_.on_waiters_change();
    setup_.on_change();
  }
}

bool Callers::is_coming(Kind kind, const sessions::Reference& session, std::string_view attention) const {
  return std::ranges::any_of(expected_, [&](const auto& entry) {
    const Caller& caller = entry.second;
    return caller.kind == kind && caller.session == session && caller.attention == attention &&
           net::Clock::now() - caller.since < kLongestExpected;
  });
}

std::list<Callers::Caller>::const_iterator Callers::find(Kind kind, const sessions::Reference& session,
                                                         std::string_view attention) const {
  return std::ranges::find_if(callers_, [&](const Caller& caller) {
    return caller.kind == kind && caller.session == session && caller.attention == attention &&
           !caller.is_orphan();
  });
}

bool Callers::has(Kind kind, const sessions::Reference& session, std::string_view attention) const {
  return find(kind, session, attention) != callers_.end() ||
         (kind == Kind::kPermission && is_coming(kind, session, attention));
}

net::Task<bool> Callers::say(Kind kind, sessions::Reference session, std::string attention,
                             std::string text) {
  while (find(kind, session, attention) == callers_.end() && is_coming(kind, session, attention))
    co_await net::pause(executor_, 5ms);
  const auto found = find(kind, session, attention);
  if (found == callers_.end()) co_return false;
  std::list<Caller> taken;
  taken.splice(taken.end(), callers_, found);
  if (kind == Kind::kWaiter) setup_.on_waiters_change();
  const sys::Channel& channel = taken.front().channel;
  if (!channel.send(protocol::kSay, {text})) co_return false;
  const bool has_answered = co_await net::await_readable(executor_, channel.fd(), 10s);
  // One that is only slow will still print it, so it must not be given to another.
  co_return !has_answered || channel.receive().has_value();
}

bool Callers::may_stay(const Caller& caller) const {
  if (sys::wait_readable(caller.channel.fd(), 0)) return false;
  if (caller.is_orphan()) {
    caller.channel.send(protocol::kRefused, {"that session's agent has ended"});
    return false;
  }
  if (caller.kind == Kind::kWaiter) return true;
  const bool is_late = net::Clock::now() - caller.since > kLongestHeld;
  if (caller.kind == Kind::kStop) return !is_late && setup_.has_message_for(caller.session);
  const auto session = setup_.desk.store.find(caller.session);
  const sessions::Attention* open = session ? session->attention(caller.attention) : nullptr;
  if (open != nullptr && is_late) {
    // The prompt is still at the terminal, where alone it can now be answered.
    sessions::Attention reminder{
        .id = fmt::format("notif-{}", sys::now_ms()), .subagent = open->subagent, .data = open->data};
    reminder.data["attention_id"] = reminder.id;
    sessions::Chronicle::edit(setup_.desk, caller.session, [&](sessions::Chronicle& chronicle) {
      chronicle.clear([&](const sessions::Attention& one) { return one.id == caller.attention; }, "timeout");
      chronicle.raise(std::move(reminder));
    });
  }
  return open != nullptr && !is_late;
}

void Callers::review() {
  std::erase_if(expected_, [](const auto& entry) {
    return net::Clock::now() - entry.second.since > 5 * kLongestExpected;
  });
  callers_.remove_if([&](const Caller& caller) {
    if (may_stay(caller)) return false;
    if (caller.kind == Kind::kWaiter) setup_.on_waiters_change();
    return true;
  });
}

std::vector<std::string> Callers::waiting() const {
  std::set<std::string> sessions;
  for (const Caller& caller : callers_) {
    if (caller.kind == Kind::kWaiter) sessions.insert(caller.session.text());
  }
  return {sessions.begin(), sessions.end()};
}

bool Callers::holds_hooks() const {
  return std::ranges::any_of(callers_, [](const Caller& caller) { return caller.kind != Kind::kWaiter; });
}

}  // namespace garth::control
