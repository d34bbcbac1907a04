#include "control/handover.h"

#include <fmt/format.h>

#include "net/waiting.h"
#include "sys/inert.h"

namespace garth::control {
namespace {

using namespace std::chrono_literals;
using Kind = Callers::Kind;
using sessions::Chronicle;
using sessions::Reference;

constexpr auto kLongestReplyWait = 30min;

}  // namespace

net::Task<std::optional<json::object>> hand_over(net::Executor executor, const Means& means,
                                                 net::Signal& changed, const Errand& errand, Kind kind) {
  const Reference reference = errand.session.reference();
  std::string text = errand.framed();
  text = kind == Kind::kStop
             ? json::serialize(json::value{{"decision", "block"}, {"reason", text}})
             : fmt::format("{}\n\nTo hear the next, run in the background: garth wait --session {}\n",
                           inert_lines(text), reference.text());
  // Before the agent has it, since its hooks may then be quicker than we are.
  const bool will_reply = errand.session.is_held();
  const bool begins_turn = will_reply && !errand.session.turn.is_open;
  if (will_reply) {
    means.edit(reference, [&](Chronicle& chronicle) {
      if (begins_turn) chronicle.begin_turn(errand.text, {});
      chronicle.session().turn.is_steered = true;
      chronicle.session().turn.awaits_prompt = begins_turn && kind == Kind::kWaiter;
    });
  }
  auto saying = means.callers.say(kind, reference, "", text);
  const bool is_said = co_await std::move(saying);
  if (!is_said && begins_turn)
    means.edit(reference, [](Chronicle& chronicle) { chronicle.end_turn("", {{"reason", "interrupt"}}); });
  if (!is_said) co_return std::nullopt;

  json::object ack = delivered(kind == Kind::kStop ? "turn" : "waiter");
  for (const auto end = net::Clock::now() + kLongestReplyWait; will_reply && net::Clock::now() < end;) {
    const bool was_held = errand.session.is_held();
    means.read_spool();
    const auto session = means.desk.store.find(reference);
    if (session && !session->turn.is_steered) net::put_text(ack, "reply", session->reply);
    if (!session || !session->turn.is_steered || !was_held) break;
    co_await net::await_signal(executor, changed, 1s);
  }
  co_return ack;
}

}  // namespace garth::control
