#include "control/lanes.h"

#include <fcntl.h>

#include <algorithm>

#include "control/attachments.h"
#include "control/handover.h"
#include "net/digest.h"
#include "net/waiting.h"
#include "sessions/facts.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/process_mark.h"
#include "sys/text.h"

namespace garth::control {
namespace {

using namespace std::chrono_literals;
using Kind = Callers::Kind;
using sessions::Chronicle;
using sessions::Reference;
using sessions::Session;

constexpr std::size_t kMostQueued = 100;
constexpr std::int64_t kLastEndsMs = 3000;

bool can_be_stopped_for(const Session& session) {
  return contains(std::array{sessions::kClaude, sessions::kCodex, sessions::kGemini}, session.harness);
}

// By descriptor, since a box can swap a folder for a link at any moment.
sys::BoxDir open_folder(const Path& real) {
  sys::Fd folder = sys::BoxDir("/").open(real.relative_path(), O_PATH | O_DIRECTORY);
  check(folder.get(), "enter the session's folder");
  return {std::move(folder), real};
}

// How many processes are known to have the session open, the daemon's own among them.
std::ptrdiff_t count_writers(const sessions::Desk& desk, const Session& session) {
  return std::max(std::ranges::count_if(session.holders, sys::is_running),
                  sessions::count_open_in_claude(desk.home_of(session), session));
}

// With no hook to tell of a process, fresh writing is the only sign of one.
bool is_being_written(const sessions::Desk& desk, const Session& session) {
  constexpr std::int64_t kRecentMs = 90'000;
  constexpr std::int64_t kLastWritesMs = 5'000;
  struct stat status{};
  if (session.harness == sessions::kClaude ||
      ::fstat(desk.home_of(session).open(session.transcript).get(), &status) != 0)
    return false;
  const std::int64_t written_ms = status.st_mtim.tv_sec * 1000;
  return written_ms > session.holder_seen_ms + kLastWritesMs && sys::now_ms() - written_ms < kRecentMs;
}

Session copy_of(const Session& session, const std::string& id) {
  Session copy{.harness = session.harness,
               .id = id,
               .own_id = id,
               .box = session.box,
               .folder = session.folder,
               .facts = session.facts,
               .turns = session.turns,
               .transcript = Path(session.transcript).replace_filename(id + ".jsonl"),
               .level = session.level,
               .model = session.model};
  if (session.transcript.empty()) copy.transcript.clear();
  copy.facts.erase("url");
  return copy;
}

std::string held_mode(const Drivable& agent) {
  if (agent.dialect == Dialect::kAcp) return "api";
  return agent.dialect == Dialect::kClaude ? "sdk" : "resume";
}

}  // namespace

// Claude Code ignores a Stop hook's ninth answer in a row, and other hooks' answers count too.
bool Lanes::Lane::can_use_stop() const {
  constexpr int kMostStops = 5;
  return session.harness != sessions::kClaude || stops < kMostStops;
}

std::shared_ptr<Lanes::Lane> Lanes::find(const Reference& session) const {
  const auto found = std::ranges::find(lanes_, session, &Lane::session);
  return found == lanes_.end() ? nullptr : *found;
}

void Lanes::add(const Reference& session, Order order) {
  auto lane = find(session);
  if (!lane) lane = lanes_.emplace_back(std::make_shared<Lane>(Lane{.session = session}));
  if (lane->orders.size() == kMostQueued)
    fail("{} messages are waiting for that session already", kMostQueued);
  lane->orders.push_back(std::move(order));
  if (lane->orders.size() == 1) net::spawn(executor_, work(lane));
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
      const auto session = means_.desk.store.find(lane->session);
      if (order.command.kind == "start" && session && session->seq == 0)
        means_.desk.store.remove(lane->session);
      if (order.command.kind == "start" && session && ack["outcome"] == "delivered")
        ack["applied"] = applied_to(*session);
    } catch (const std::exception&) {
      ack = ack_of("failed", "the machine's store can't be used");
    }
    order.ack(std::move(ack));
    lane->orders.pop_front();
  }
  std::erase(lanes_, lane);
  means_.on_events();
}

// The person may change their mind while a message waits.
std::optional<json::object> Lanes::refresh(const Lane& lane, Errand& errand) {
  means_.read_spool();
  errand.settings = Settings::read(means_.desk.store);
  const Receiver* receiver = errand.settings.receiver(errand.order.receiver);
  if (receiver == nullptr || receiver->key(errand.order.key_id) == nullptr)
    return refusal("untrusted_key", "its key is no longer trusted");
  if (sys::now_ms() > errand.order.expires_ms) return ack_of("expired");
  auto session = admit_session(means_.desk, errand.settings, lane.session);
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
  std::optional<json::object> ack;
  try {
    while (!ack) {
      ack = refresh(lane, errand);
      if (ack) break;
      ack = co_await try_to_deliver(lane, errand);
      if (ack && lane.session != order.command.session) (*ack)["session"] = lane.session.text();
    }
  } catch (const std::exception& error) {
    ack = ack_of("failed", error.what());
  }
  if (ack->at("outcome") != "delivered" && !errand.was_heard) remove_attachments(order.command, folder);
  co_return std::move(*ack);
}

net::Task<std::optional<json::object>> Lanes::try_to_deliver(Lane& lane, Errand& errand) {
  const Session& session = errand.session;
  if (runs_.find(lane.session)) {
    auto trying = try_held_process(errand);
    co_return co_await std::move(trying);
  }
  for (const Kind kind : {Kind::kStop, Kind::kWaiter}) {
    if (means_.callers.has(kind, lane.session) && (kind != Kind::kStop || lane.can_use_stop())) {
      if (kind == Kind::kStop) ++lane.stops;
      auto handing = hand_over(executor_, means_, changed_, errand, kind);
      co_return co_await std::move(handing);
    }
  }
  const Drivable* agent = find_drivable(session.harness);
  const bool is_held = count_writers(means_.desk, session) > 0 || is_being_written(means_.desk, session);
  const bool will_stop = session.is_held() && can_be_stopped_for(session) &&
                         (session.turn.is_open || means_.callers.is_coming(Kind::kStop, lane.session));
  // What the last daemon held takes a moment to end.
  const bool must_wait =
      will_stop || (is_held && session.holder_seen_ms < born_ms_ && sys::now_ms() - born_ms_ < kLastEndsMs);
  if (agent == nullptr || (is_held && !must_wait && agent->dialect != Dialect::kClaude))
    co_return ack_of("unsupported",
                     is_held ? "that session is open in another process" : "that session takes no message");
  if (!must_wait && runs_.has_room(lane.session)) {
    auto launching = launch(lane, errand, is_held);
    json::object ack = co_await std::move(launching);
    co_return ack;
  }
  co_await net::await_signal(executor_, changed_, 500ms);
  co_return std::nullopt;
}

net::Task<std::optional<json::object>> Lanes::try_held_process(Errand& errand) {
  const Session& session = errand.session;
  const Reference reference = session.reference();
  const auto run = runs_.find(reference);
  const Drivable& agent = *run->launch().agent;
  if (run->is_closing() || run->has_ended() || count_writers(means_.desk, session) > 1 ||
      run->launch().tools != errand.settings.receiver(errand.order.receiver)->tools ||
      run->launch().level != means_.catalog.level_now(agent, errand.settings, session.level)) {
    auto closing = runs_.close(run);
    co_await std::move(closing);
  } else if (runs_.has_room(reference)) {
    errand.was_heard = true;
    auto turn = runs_.take_turn(errand, held_mode(agent));
    json::object ack = co_await std::move(turn);
    co_return ack;
  } else {
    co_await net::await_signal(executor_, changed_, 500ms);
  }
  co_return std::nullopt;
}

net::Task<json::object> Lanes::launch(Lane& lane, Errand& errand, bool forks) {
  Session& session = errand.session;
  const Drivable& agent = *find_drivable(session.harness);
  if (!errand.is_start() && (session.own_id.empty() || session.own_id.starts_with('-')))
    co_return ack_of("failed", "the agent never began that session; start another");
  if (!means_.catalog.is_installed(agent))
    co_return ack_of("unsupported", session.harness + " is not installed on this machine");
  const Reference original = lane.session;
  const std::string copy = forks ? net::new_uuid() : "";
  const auto run = runs_.start(errand, copy);
  if (forks) {
    session = copy_of(session, copy);
    means_.desk.store.save(session);
    means_.edit(original, [&](Chronicle& chronicle) { chronicle.session().fork = copy; });
    lane.session = session.reference();
  }
  const std::string way = forks ? "fork" : "resume";
  means_.edit(lane.session, [&](Chronicle& chronicle) {
    // The last process is gone. Left as its holder, it would make the new turn look abandoned.
    chronicle.session().holders.clear();
    if (chronicle.session().turn.is_open) chronicle.end({{"reason", "other"}});
    chronicle.look_around();
    chronicle.tell({"session.started", {{"source", errand.is_start() ? "startup" : way}}});
  });
  auto turn = runs_.take_turn(errand, errand.is_start() ? held_mode(agent) : way);
  json::object ack = co_await std::move(turn);
  errand.was_heard = run->is_named();
  if (forks && !run->is_named()) {
    means_.edit(original, [](Chronicle& chronicle) { chronicle.session().fork.clear(); });
    lane.session = original;
  }
  co_return ack;
}

bool Lanes::has_message_for(const Reference& session) const {
  const auto lane = find(session);
  return lane && lane->can_use_stop() && !runs_.find(session);
}

std::int64_t Lanes::starts() const {
  return std::ranges::count_if(lanes_, [](const auto& lane) {
    return !lane->orders.empty() && lane->orders.front().command.kind == "start";
  });
}

}  // namespace garth::control
