#include "control/lanes.h"

#include <fcntl.h>

#include <algorithm>

#include "control/attachments.h"
#include "net/digest.h"
#include "net/waiting.h"
#include "sessions/facts.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/text.h"
#include "sys/unicode.h"

namespace garth::control {
namespace {

using namespace std::chrono_literals;
using Kind = Callers::Kind;
using sessions::Chronicle;
using sessions::Reference;
using sessions::Session;

constexpr std::ptrdiff_t kMostTurns = 3;
constexpr std::ptrdiff_t kMostHeld = 4;
constexpr std::size_t kMostQueued = 100;
constexpr auto kLongestIdle = 10min;
constexpr auto kLongestReplyWait = 30min;

bool can_be_stopped_for(const Session& session) {
  return contains(std::array{sessions::kClaude, sessions::kCodex, sessions::kGemini}, session.harness);
}

// By descriptor, since a box can swap a folder for a link at any moment.
sys::BoxDir open_folder(const Path& real) {
  sys::Fd folder = sys::BoxDir("/").open(real.relative_path(), O_PATH | O_DIRECTORY);
  check(folder.get(), "enter the session's folder");
  return {std::move(folder), real};
}

// A secret that has only half arrived would match no rule.
std::string_view whole_words_of(std::string_view text) {
  const auto end = text.find_last_of(" \n");
  return text.substr(0, end == std::string_view::npos ? 0 : end);
}

}  // namespace

// The line in front also keeps the text from being read as an option or a slash command.
std::string Lanes::Errand::framed() const {
  return sessions::framed(order.receiver.substr(order.receiver.find("://") + 3), text);
}

std::shared_ptr<Lanes::Lane> Lanes::find(const Reference& session) const {
  const auto found = std::ranges::find(lanes_, session, &Lane::session);
  return found == lanes_.end() ? nullptr : *found;
}

void Lanes::edit(const Reference& session, const std::function<void(Chronicle&)>& write) const {
  Chronicle::edit(setup_.desk, session, write);
  setup_.on_events();
}

void Lanes::add(const Reference& session, Order order) {
  auto lane = find(session);
  if (!lane) lane = lanes_.emplace_back(std::make_shared<Lane>(Lane{.session = session}));
  if (lane->orders.size() == kMostQueued)
    fail("{} messages are waiting for that session already", kMostQueued);
  lane->orders.push_back(std::move(order));
  if (!std::exchange(lane->is_working, true)) net::spawn(executor_, work(lane));
}

net::Task<> Lanes::work(std::shared_ptr<Lane> lane) {
  while (!lane->orders.empty()) {
    const Order& order = lane->orders.front();
    json::object ack;
    try {
      ack = co_await deliver(*lane, order);
    } catch (const std::exception& error) {
      ack = ack_of("failed", error.what());
    }
    try {
      const auto session = setup_.desk.store.find(lane->session);
      if (order.command.kind == "start" && session && session->seq == 0)
        setup_.desk.store.remove(lane->session);
      if (order.command.kind == "start" && session && ack["outcome"] == "delivered")
        ack["applied"] = applied_to(*session);
    } catch (const std::exception&) {
      ack = ack_of("failed", "the machine's store can't be used");
    }
    order.ack(std::move(ack));
    lane->orders.pop_front();
  }
  lane->is_working = false;
  if (!lane->run) std::erase(lanes_, lane);
  setup_.on_events();
}

// The person may change their mind while a message waits.
std::optional<json::object> Lanes::refresh(const Lane& lane, Errand& errand) {
  setup_.read_spool();
  errand.settings = Settings::read(setup_.desk.store);
  const Receiver* receiver = errand.settings.receiver(errand.order.receiver);
  if (receiver == nullptr || receiver->key(errand.order.key_id) == nullptr)
    return refusal("untrusted_key", "its key is no longer trusted");
  if (sys::now_ms() > errand.order.expires_ms) return ack_of("expired");
  auto session = admit_session(setup_.desk.store, errand.settings, lane.session);
  if (!session) return std::move(session.error());
  errand.session = std::move(*session);
  return std::nullopt;
}

net::Task<json::object> Lanes::deliver(Lane& lane, const Order& order) {
  Errand errand{.order = order, .text = order.command.text};
  if (auto ack = refresh(lane, errand)) co_return *ack;
  const sys::BoxDir& folder = errand.folder.emplace(open_folder(errand.session.folder));
  try {
    auto saving = save_attachments(order, folder);
    const std::string lines = co_await std::move(saving);
    errand.text += lines;
  } catch (const std::exception& error) {
    co_return ack_of("failed", error.what(), "file");
  }
  while (true) {
    if (auto ack = refresh(lane, errand)) co_return *ack;
    auto ack = co_await try_to_deliver(lane, errand);
    if (ack) co_return std::move(*ack);
  }
}

bool Lanes::is_held_by_another(const Session& session) const {
  constexpr std::int64_t kRecentMs = 90'000;
  constexpr std::int64_t kLastWritesMs = 5'000;
  const sessions::Home home = setup_.desk.home_of(session);
  if (session.is_held() || sessions::is_open_in_claude(home, session)) return true;
  // With no hook to tell of its process, fresh writing is the only sign of one.
  struct stat status{};
  if (session.harness == sessions::kClaude || ::fstat(home.open(session.transcript).get(), &status) != 0)
    return false;
  const std::int64_t written_ms = status.st_mtim.tv_sec * 1000;
  return written_ms > session.holder_seen_ms + kLastWritesMs && sys::now_ms() - written_ms < kRecentMs;
}

net::Task<std::optional<json::object>> Lanes::try_to_deliver(Lane& lane, Errand& errand) {
  const Session& session = errand.session;
  const Drivable* agent = find_drivable(session.harness);
  const bool has_room = std::ranges::count_if(lanes_, [&](const auto& other) {
                          return other.get() != &lane && other->run && other->run->is_in_turn();
                        }) < kMostTurns;
  std::optional<json::object> ack;
  if (lane.run &&
      (lane.run->is_closing() || lane.run->has_ended() ||
       lane.run->launch().level != setup_.catalog.level_now(*agent, errand.settings, session.level))) {
    co_await close(lane);
  } else if (lane.run && has_room) {
    auto turn = take_turn(lane, errand, agent->dialect == Dialect::kAcp ? "api" : "sdk");
    ack = co_await std::move(turn);
  } else if (!lane.run && setup_.callers.has(Kind::kStop, lane.session)) {
    ack = co_await hand_over(errand, Kind::kStop);
  } else if (!lane.run && setup_.callers.has(Kind::kWaiter, lane.session)) {
    ack = co_await hand_over(errand, Kind::kWaiter);
  } else {
    const bool is_held = !lane.run && is_held_by_another(session);
    const bool will_stop = is_held && session.is_held() && can_be_stopped_for(session) &&
                           (session.turn.is_open || setup_.callers.is_stopping(lane.session));
    if (agent == nullptr || (is_held && !will_stop && agent->dialect != Dialect::kClaude))
      co_return ack_of("unsupported",
                       is_held ? "that session is open in another process" : "that session takes no message");
    if (will_stop || !has_room) {
      co_await net::await_signal(executor_, changed_, 500ms);
    } else {
      ack = co_await launch(lane, errand, is_held);
    }
  }
  co_return ack;
}

net::Task<std::optional<json::object>> Lanes::hand_over(Errand& errand, Kind kind) {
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
    edit(reference, [&](Chronicle& chronicle) {
      if (begins_turn) chronicle.begin_turn(errand.text, {});
      chronicle.session().turn.is_steered = true;
      chronicle.session().turn.awaits_prompt = begins_turn && kind == Kind::kWaiter;
    });
  }
  auto saying = setup_.callers.say(kind, reference, "", text);
  const bool is_said = co_await std::move(saying);
  if (!is_said && begins_turn)
    edit(reference, [](Chronicle& chronicle) { chronicle.end_turn("", {{"reason", "interrupt"}}); });
  if (!is_said) co_return std::nullopt;

  json::object ack = delivered(kind == Kind::kStop ? "turn" : "waiter");
  for (const auto end = net::Clock::now() + kLongestReplyWait; will_reply && net::Clock::now() < end;) {
    const bool was_held = errand.session.is_held();
    setup_.read_spool();
    const auto session = setup_.desk.store.find(reference);
    if (session && !session->turn.is_steered) net::put_text(ack, "reply", session->reply);
    if (!session || !session->turn.is_steered || !was_held) break;
    co_await net::await_signal(executor_, changed_, 1s);
  }
  co_return ack;
}

net::Task<std::optional<json::object>> Lanes::launch(Lane& lane, Errand& errand, bool forks) {
  Session& session = errand.session;
  const Drivable& agent = *find_drivable(session.harness);
  const bool is_start = errand.order.command.kind == "start";
  if (!is_start && (session.own_id.empty() || session.own_id.starts_with('-')))
    co_return ack_of("failed", "the agent never began that session; start another");
  if (!setup_.catalog.is_installed(agent))
    co_return ack_of("unsupported", session.harness + " is not installed on this machine");
  Launch plan{.agent = &agent,
              .folder = session.folder,
              .is_boxed = !session.box.empty(),
              .level = setup_.catalog.level_now(agent, errand.settings, session.level),
              .model = session.model,
              .resumed = is_start ? "" : session.own_id,
              .new_id = is_start ? session.own_id : "",
              .settings_folder = session.box.empty() ? sessions::settings_folder_of(session) : Path(),
              .tools = errand.settings.receiver(errand.order.receiver)->tools,
              .text = errand.framed()};
  const Reference original = lane.session;
  if (forks) plan.new_id = net::new_uuid();
  sys::Invocation invocation = setup_.catalog.invocation(plan);
  invocation.directory = fmt::format("/proc/self/fd/{}", errand.folder.value().fd());
  const Reference reference{session.harness, forks ? plan.new_id : session.id};

  make_room();
  const auto run = std::make_shared<Run>(
      executor_, setup_.processes, plan,
      Run::Watcher{.named =
                       [this, reference](std::string_view id) {
                         edit(reference, [&](Chronicle& chronicle) {
                           std::string& own_id = chronicle.session().own_id;
                           if (own_id.empty() && !id.empty() && id.size() <= 1024) own_id = id;
                         });
                       },
                   .used_tool =
                       [this, reference](sessions::Draft event) {
                         edit(reference,
                              [&](Chronicle& chronicle) { chronicle.tell_of_tool(std::move(event)); });
                       }});
  run->start(std::move(invocation));
  lane.run = run;
  if (forks) {
    session = {.harness = session.harness,
               .id = reference.id,
               .own_id = reference.id,
               .box = session.box,
               .folder = session.folder,
               .facts = session.facts,
               .turns = session.turns,
               .transcript = Path(session.transcript).replace_filename(reference.id + ".jsonl"),
               .level = session.level,
               .model = session.model};
    session.facts.erase("url");
    setup_.desk.store.save(session);
    edit(original, [&](Chronicle& chronicle) { chronicle.session().fork = reference.id; });
    lane.session = reference;
  }
  edit(reference, [&](Chronicle& chronicle) {
    chronicle.look_around();
    const std::string_view source = is_start ? "startup" : "resume";
    chronicle.tell({"session.started", {{"source", forks ? "fork" : source}}});
  });

  std::string mode = forks ? "fork" : "resume";
  if (is_start && agent.dialect == Dialect::kClaude) mode = "sdk";
  if (is_start && agent.dialect == Dialect::kAcp) mode = "api";
  auto turn = take_turn(lane, errand, mode);
  json::object ack = co_await std::move(turn);
  if (forks && !run->is_named()) {
    edit(original, [](Chronicle& chronicle) { chronicle.session().fork.clear(); });
    lane.session = original;
  }
  co_return ack;
}

net::Task<json::object> Lanes::take_turn(Lane& lane, Errand& errand, std::string mode) {
  const auto run = lane.run;
  const Reference reference = lane.session;
  const Order& order = errand.order;
  edit(reference, [&](Chronicle& chronicle) {
    chronicle.begin_turn(errand.text, {{"prompt_chars", utf16_length(errand.text)}});
    chronicle.session().turn.awaits_prompt = true;
    chronicle.session().turn.is_narrated = run->launch().agent->dialect == Dialect::kAcp;
  });
  std::int64_t count = 0;
  net::Clock::time_point last_told;
  const auto tell_progress = [&](std::string_view reply) {
    if (net::Clock::now() - last_told < 300ms || whole_words_of(reply).empty()) return;
    last_told = net::Clock::now();
    order.ack({{"outcome", "progress"}, {"reply", whole_words_of(reply)}, {"seq", ++count}});
  };
  auto turn = run->take_turn(errand.framed(), tell_progress);
  Answer answer = co_await std::move(turn);
  const bool is_delivered = answer.outcome == "delivered";
  setup_.read_spool();
  edit(reference, [&](Chronicle& chronicle) {
    json::object data{{"reason", answer.was_cancelled ? "interrupt" : "stop"}};
    if (!is_delivered) data = {{"reason", "error"}, {"error", answer.detail}};
    Session& session = chronicle.session();
    // What the process has printed is all that it said.
    if (session.turn.is_open) {
      session.turn.is_narrated = true;
      chronicle.end_turn(answer.reply, std::move(data));
    }
    session.turn.is_settled = true;
    session.holder_seen_ms = sys::now_ms();
  });
  if (!is_delivered || run->has_ended()) co_await close(lane);

  json::object ack = is_delivered ? delivered(mode) : ack_of(answer.outcome, answer.detail);
  if (!is_delivered && !run->launch().model.empty() && lowercase(answer.detail).contains("model"))
    ack["code"] = "model";
  if (answer.was_cancelled)
    answer.reply.append(answer.reply.empty() ? "" : "\n\n").append("The turn was cancelled.");
  net::put_text(ack, "reply", answer.reply);
  if (reference != order.command.session) ack["session"] = reference.text();
  co_return ack;
}

net::Task<> Lanes::close(Lane& lane) {
  const auto run = lane.run;
  co_await Run::close(run);
  // In a box, the agent ends a moment after the command that holds it.
  for (const auto end = net::Clock::now() + 1s; net::Clock::now() < end;) {
    setup_.read_spool();
    if (!setup_.desk.store.find(lane.session).value_or(Session{}).is_held()) break;
    co_await net::pause(executor_, 20ms);
  }
  edit(lane.session, [](Chronicle& chronicle) { chronicle.session().holder_seen_ms = sys::now_ms(); });
  lane.run.reset();
  wake();
}

json::object Lanes::cancel(const Reference& session) {
  const auto lane = find(session);
  const auto run = lane ? lane->run : nullptr;
  const Dialect dialect = run ? run->launch().agent->dialect : Dialect::kCodex;
  if (dialect != Dialect::kClaude && dialect != Dialect::kAcp)
    return ack_of(
        "unsupported",
        "only a turn that this machine runs for you in Claude Code or an ACP agent can be cancelled");
  if (run->is_in_turn()) run->cancel();
  return delivered(dialect == Dialect::kAcp ? "api" : "sdk");
}

void Lanes::close_if_idle(const Reference& session) {
  const auto lane = find(session);
  if (lane && lane->run && !lane->is_working && !lane->run->is_closing())
    net::spawn(executor_, Run::close(lane->run));
}

void Lanes::make_room() {
  std::shared_ptr<Lane> oldest;
  for (const auto& lane : lanes_) {
    if (lane->run && !lane->is_working && !lane->run->is_in_turn() && !lane->run->is_closing() &&
        (!oldest || lane->run->last_used() < oldest->run->last_used()))
      oldest = lane;
  }
  if (oldest && std::ranges::count_if(lanes_, [](const auto& lane) {
                  return lane->run && !lane->run->is_closing();
                }) >= kMostHeld)
    close_if_idle(oldest->session);
}

void Lanes::close_idle() {
  for (const auto& lane : std::vector(lanes_)) {
    if (lane->is_working || !lane->run) continue;
    if (lane->run->has_ended()) {
      std::erase(lanes_, lane);
      edit(lane->session, [](Chronicle& chronicle) { chronicle.session().holder_seen_ms = sys::now_ms(); });
    } else if (!lane->run->is_in_turn() && net::Clock::now() - lane->run->last_used() > kLongestIdle) {
      close_if_idle(lane->session);
    }
  }
}

bool Lanes::has_message_for(const Reference& session) const {
  const auto lane = find(session);
  return lane && !lane->run && !lane->orders.empty();
}

bool Lanes::awaits_id(const spool::Job& job) const {
  return std::ranges::any_of(lanes_, [&](const auto& lane) {
    const auto& run = lane->run;
    return run && !run->is_named() && !run->has_ended() && lane->session.harness == job.harness &&
           run->launch().is_boxed != job.box.empty() && net::Clock::now() - run->last_used() < 1min;
  });
}

std::int64_t Lanes::starts() const {
  return std::ranges::count_if(lanes_, [](const auto& lane) {
    return !lane->orders.empty() && lane->orders.front().command.kind == "start";
  });
}

}  // namespace garth::control
