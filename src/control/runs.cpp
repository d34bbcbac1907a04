#include "control/runs.h"

#include <algorithm>

#include <fmt/format.h>

#include "sessions/facts.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/text.h"
#include "sys/unicode.h"

namespace garth::control {
namespace {

using namespace std::chrono_literals;
using sessions::Chronicle;
using sessions::Reference;
using sessions::Session;

constexpr std::ptrdiff_t kMostTurns = 3;
constexpr std::ptrdiff_t kMostHeld = 4;
constexpr auto kLongestIdle = 10min;

// A secret that has only half arrived would match no rule.
std::string_view whole_words_of(std::string_view text) {
  const auto end = text.find_last_of(" \n");
  return text.substr(0, end == std::string_view::npos ? 0 : end);
}

json::object ack_for(Answer answer, const Launch& launch, std::string_view mode) {
  const bool is_delivered = answer.outcome == "delivered";
  json::object ack = is_delivered ? delivered(mode) : ack_of(answer.outcome, answer.detail);
  if (!is_delivered && !launch.model.empty() && lowercase(answer.detail).contains("model"))
    ack["code"] = "model";
  if (answer.was_cancelled)
    answer.reply.append(answer.reply.empty() ? "" : "\n\n").append("The turn was cancelled.");
  net::put_text(ack, "reply", answer.reply);
  return ack;
}

}  // namespace

std::shared_ptr<Run> Runs::find(const Reference& session) const {
  const auto found = std::ranges::find(held_, session, &Held::session);
  return found == held_.end() ? nullptr : found->run;
}

bool Runs::has_room(const Reference& session) const {
  return std::ranges::count_if(held_, [&](const Held& held) {
           return held.session != session && held.run->is_in_turn() && !held.run->has_ended();
         }) < kMostTurns;
}

Run::Watcher Runs::watcher_for(const Reference& session) const {
  constexpr std::size_t kLongestId = 1024;
  return {.named =
              [this, session](std::string_view id) {
                means_.edit(session, [&](Chronicle& chronicle) {
                  std::string& own_id = chronicle.session().own_id;
                  if (own_id.empty() && id.size() <= kLongestId) own_id = id;
                });
              },
          .used_tool =
              [this, session](const sessions::Draft& event) {
                means_.edit(session, [&](Chronicle& chronicle) { chronicle.tell_of_tool(event); });
              }};
}

std::shared_ptr<Run> Runs::start(const Errand& errand, const std::string& copy) {
  const Session& session = errand.session;
  const Drivable& agent = *find_drivable(session.harness);
  const auto& receivers = errand.settings.receivers;
  Launch launch{.agent = &agent,
                .folder = session.folder,
                .is_boxed = !session.box.empty(),
                .level = means_.catalog.level_now(agent, errand.settings, session.level),
                .model = session.model,
                .resumed = errand.is_start() ? "" : session.own_id,
                .new_id = errand.is_start() ? session.own_id : copy,
                .settings_folder = session.box.empty() ? sessions::settings_folder_of(session) : Path(),
                .tools = std::ranges::find(receivers, errand.order.receiver, &Receiver::origin)->tools,
                .text = errand.framed()};
  sys::Invocation invocation = means_.catalog.invocation(launch);
  if (!errand.folder) fail("the session's folder was not opened");
  invocation.directory = fmt::format("/proc/self/fd/{}", errand.folder->fd());
  const Reference reference{session.harness, copy.empty() ? session.id : copy};
  make_room();
  auto run = std::make_shared<Run>(executor_, means_.processes, std::move(launch), watcher_for(reference));
  run->start(std::move(invocation));
  held_.push_back({reference, run});
  return run;
}

net::Task<json::object> Runs::take_turn(const Errand& errand, std::string mode) {
  const Reference session = errand.session.reference();
  const auto run = find(session);
  means_.edit(session, [&](Chronicle& chronicle) {
    chronicle.begin_turn(errand.text, {{"prompt_chars", utf16_length(errand.text)}});
    chronicle.session().turn.awaits_prompt = true;
    chronicle.session().turn.is_narrated = run->launch().agent->dialect == Dialect::kAcp;
  });
  std::int64_t count = 0;
  net::Clock::time_point last_told;
  const auto tell_progress = [&](std::string_view reply) {
    if (net::Clock::now() - last_told < 300ms || whole_words_of(reply).empty()) return;
    last_told = net::Clock::now();
    errand.order.ack({{"outcome", "progress"}, {"reply", whole_words_of(reply)}, {"seq", ++count}});
  };
  auto turn = run->take_turn(errand.framed(), tell_progress);
  Answer answer = co_await std::move(turn);
  note_end_of_turn(session, answer);
  if (answer.outcome != "delivered" || run->has_ended()) co_await close(run);
  co_return ack_for(std::move(answer), run->launch(), mode);
}

void Runs::note_end_of_turn(const Reference& session, const Answer& answer) const {
  json::object data{{"reason", answer.was_cancelled ? "interrupt" : "stop"}};
  if (answer.outcome != "delivered") data = {{"reason", "error"}, {"error", answer.detail}};
  means_.read_spool();
  means_.edit(session, [&](Chronicle& chronicle) {
    sessions::Turn& turn = chronicle.session().turn;
    // What the process has printed is all that it said.
    if (turn.is_open) {
      turn.is_narrated = true;
      chronicle.end_turn(answer.reply, std::move(data));
    }
    turn.is_settled = true;
    chronicle.session().holder_seen_ms = sys::now_ms();
  });
}

json::object Runs::cancel(const Reference& session) const {
  const auto run = find(session);
  const Dialect dialect = run ? run->launch().agent->dialect : Dialect::kCodex;
  if (dialect != Dialect::kClaude && dialect != Dialect::kAcp)
    return ack_of(
        "unsupported",
        "only a turn that this machine runs for you in Claude Code or an ACP agent can be cancelled");
  if (run->is_in_turn()) run->cancel();
  return delivered(dialect == Dialect::kAcp ? "api" : "sdk");
}

net::Task<> Runs::close(std::shared_ptr<Run> run) {
  const auto entry = std::ranges::find(held_, run, &Held::run);
  if (entry == held_.end()) co_return;
  const Reference session = entry->session;
  co_await Run::close(run);
  // In a box, the agent ends a moment after the command that holds it.
  for (const auto end = net::Clock::now() + 1s; find(session) == run && net::Clock::now() < end;) {
    means_.read_spool();
    if (!means_.desk.store.find(session).value_or(Session{}).is_held()) break;
    co_await net::pause(executor_, 20ms);
  }
  if (std::erase_if(held_, [&](const Held& held) { return held.run == run; }) > 0)
    means_.edit(session, [](Chronicle& chronicle) { chronicle.session().holder_seen_ms = sys::now_ms(); });
}

net::Task<> Runs::close_unawaited(std::shared_ptr<Run> run) {
  // The caller may be in the middle of a transaction.
  co_await net::pause(executor_, 0ms);
  try {
    co_await close(run);
  } catch (const std::exception&) {
    std::erase_if(held_, [&](const Held& held) { return held.run == run; });
  }
}

void Runs::close_if_idle(const Reference& session) {
  const auto run = find(session);
  if (run && run->retire()) net::spawn(executor_, close_unawaited(run));
}

// Those that the last daemon was taking, in agents whose end no hook would show.
void Runs::end_lost_turns() const {
  means_.read_spool();
  for (const Session& session : means_.desk.store.unfinished()) {
    const sessions::Turn& turn = session.turn;
    if (!(turn.is_narrated || turn.awaits_prompt) || !session.holders.empty() || find(session.reference()))
      continue;
    means_.edit(session.reference(), [](Chronicle& chronicle) { chronicle.end({{"reason", "other"}}); });
  }
}

void Runs::close_idle() {
  if (!std::exchange(has_ended_lost_turns_, true)) end_lost_turns();
  for (const auto& [session, run] : held_) {
    if (run->has_ended() || (!run->is_in_turn() && net::Clock::now() - run->last_used() > kLongestIdle))
      close_if_idle(session);
  }
}

void Runs::make_room() {
  const Held* oldest = nullptr;
  std::ptrdiff_t count = 0;
  for (const Held& held : held_) {
    if (held.run->is_closing()) continue;
    ++count;
    if (!held.run->is_in_turn() && (oldest == nullptr || held.run->last_used() < oldest->run->last_used()))
      oldest = &held;
  }
  if (oldest != nullptr && count >= kMostHeld) close_if_idle(oldest->session);
}

bool Runs::awaits_id(const spool::Job& job) const {
  return std::ranges::any_of(held_, [&](const Held& held) {
    const Run& run = *held.run;
    const Launch& launch = run.launch();
    const bool is_there =
        launch.is_boxed ? !job.box.empty() && sys::is_within(launch.folder, job.box) : job.box.empty();
    // An id that we chose is known already.
    return launch.new_id.empty() && launch.resumed.empty() && !run.is_named() && !run.has_ended() &&
           held.session.harness == job.harness && is_there && net::Clock::now() - run.last_used() < 1min;
  });
}

}  // namespace garth::control
