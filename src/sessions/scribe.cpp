#include "sessions/scribe.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "sessions/box_jobs.h"
#include "sessions/facts.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/process_mark.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

using enum Meaning;

std::string find_rollout(const Home& home, const spool::Job& job, std::string_view thread) {
  const Path moved = sys::variable(job.variables, "CODEX_HOME");
  const auto files = home.files_under((moved.is_absolute() ? moved : home.codex_folder()) / "sessions", 3,
                                      {fmt::format("-{}.jsonl", thread)});
  return files.empty() ? "" : files.front().native();
}

void note_holder(Session& session, const spool::Job& job, Meaning meaning) {
  constexpr std::size_t kMostHolders = 16;
  std::erase_if(session.holders,
                [&](const std::string& mark) { return mark == job.holder || !sys::is_running(mark); });
  if (meaning != kEnd && !job.holder.empty() && session.holders.size() < kMostHolders)
    session.holders.push_back(job.holder);
  if (!job.holder.empty()) session.holder_seen_ms = job.time_ms;
}

void take_facts(Chronicle& chronicle, const Home& home, const spool::Job& job, const Hearing& heard) {
  Session& session = chronicle.session();
  const bool is_new = session.transcript.empty() && session.seq == 0;
  if (heard.subagent.empty() && !heard.transcript.empty() && heard.transcript.size() < PATH_MAX &&
      std::exchange(session.transcript, heard.transcript) != heard.transcript)
    session.offset = 0;
  Excerpt said;
  said.facts = heard.facts;
  if (const auto account = account_of_endpoint(sys::variable(job.variables, kEndpointVariable)))
    said.facts["account_id"] = account->id;
  chronicle.learn(std::move(said));
  if (is_new && (heard.meaning != kStart || heard.events.front().data.at("source") != "startup")) {
    Excerpt earlier = survey(home, session);
    earlier.facts.erase("model");
    chronicle.learn(std::move(earlier));
  }
  if (session.folder.empty()) session.folder = session.box;
  if (is_new || heard.meaning == kStart || heard.meaning == kPrompt) chronicle.look_around();
}

void raise(Chronicle& chronicle, const Hearing& heard, json::object data) {
  Session& session = chronicle.session();
  const std::string id = net::as_text(data["attention_id"]);
  if (heard.meaning == kNotice) {
    // Claude Code reminds the person of a prompt that is still open.
    if (data["kind"] == "permission" && std::ranges::any_of(session.attentions, [](const Attention& open) {
          return open.data.at("kind") == "permission";
        }))
      return;
    if (data["kind"] == "idle" && session.turn.is_open) chronicle.end_turn("", {{"reason", "interrupt"}});
  }
  chronicle.clear([](const Attention& open) { return open.id.starts_with("notif-"); }, "unknown");
  if (!data.contains("message")) net::put_text(data, "message", heard.gist);
  net::put_text(data, "garth_agent_id", heard.subagent);
  chronicle.raise({.id = id, .subagent = heard.subagent, .data = std::move(data)});
}

// After the hook for a call's failure, Claude Code also runs the one for its success.
bool repeats_failure(Turn& turn, Meaning meaning, const Draft& event) {
  constexpr std::size_t kMostCalls = 16;
  const json::value* id = event.data.if_contains("call_id");
  if (id == nullptr) return false;
  const bool has_failed = std::erase(turn.failed_calls, net::as_text(*id)) > 0;
  if (meaning == kFailure) turn.failed_calls.push_back(net::as_text(*id));
  if (turn.failed_calls.size() > kMostCalls) turn.failed_calls.erase(turn.failed_calls.begin());
  return has_failed && meaning == kResult;
}

void tell(Chronicle& chronicle, const Hearing& heard, Draft event, bool is_notify) {
  Turn& turn = chronicle.session().turn;
  const std::string turn_id = event.data.contains("turn_id") ? net::as_text(event.data["turn_id"]) : "";
  if (event.type == "session.started") {
    if (!turn.awaits_prompt) chronicle.tell(event);
  } else if (event.type == "turn.started") {
    if (std::exchange(turn.awaits_prompt, false) || turn.is_narrated) {
      turn.id = turn_id;
    } else {
      chronicle.begin_turn(heard.prompt, std::move(event.data));
    }
  } else if (event.type == "turn.ended") {
    const bool is_repeat = is_notify && !turn.is_open && turn.id == turn_id;
    if (!turn.is_narrated && !turn.is_settled && !is_repeat)
      chronicle.end_turn(heard.reply, std::move(event.data));
    turn.id = turn_id;
  } else if (event.type.starts_with("tool.")) {
    // Another hook may have made the agent go on after its turn's end.
    if (heard.meaning == kCall && heard.subagent.empty() && !turn.is_settled) turn.is_open = true;
    if (!turn.is_narrated && !repeats_failure(turn, heard.meaning, event)) chronicle.tell_of_tool(event);
  } else if (event.type == "attention.needed") {
    raise(chronicle, heard, std::move(event.data));
  } else if (event.type == "session.ended") {
    chronicle.end(std::move(event.data));
  } else {
    chronicle.tell(event);
  }
}

}  // namespace

bool Scribe::take(const std::string& name, const spool::Job& job) {
  if (job.harness == spool::kBoxHarness) {
    if (!job.box.empty()) take_box_job(desk_, job);
    return true;
  }
  has_heard_from_host_ = has_heard_from_host_ || job.box.empty();
  if (job.payload.empty()) {
    setup_.complain(fmt::format("left out a hook of {} {}: its payload was too large, or never came",
                                job.harness,
                                job.box.empty() ? "on the host" : "in the box of " + job.box.native()));
    return true;
  }
  const Home home(desk_.folders, desk_.environment, job.box);
  auto heard = hear(job, [&](std::string_view thread) { return find_rollout(home, job, thread); });
  if (!heard) return true;
  const Reference own{job.harness, heard->session};
  auto session = desk_.store.find_by_own_id(job.box.native(), own);
  if (!session) session = desk_.store.find(own);
  if (!session && setup_.awaits_id(job)) return false;
  if (!session && !job.box.empty() && !new_sessions_.allows(job.box)) {
    setup_.complain(fmt::format("left out a hook of {} in the box of {}: it has begun too many sessions",
                                job.harness, job.box.native()));
    return true;
  }
  if (!session) session = Session{.harness = own.harness, .id = own.id, .own_id = own.id, .box = job.box};
  // The person may go on with a box's session on the host. No box speaks for a session from elsewhere.
  const bool is_at_home = session->box == job.box.native();
  if (session->is_forgotten || (!is_at_home && !job.box.empty())) return true;

  Chronicle chronicle(desk_, std::move(*session), job.time_ms, job.event);
  if (is_at_home) take_facts(chronicle, home, job, *heard);
  note_holder(chronicle.session(), job, heard->meaning);
  if (contains(std::array{kPrompt, kCall, kResult, kFailure}, heard->meaning)) {
    chronicle.clear(
        [&](const Attention& open) { return heard->meaning == kPrompt || open.subagent == heard->subagent; },
        "answered");
  }
  Asking asking{.job = name, .session = chronicle.session().reference()};
  if (heard->meaning == kPermission)
    asking.attention = net::as_text(heard->events.front().data["attention_id"]);
  for (Draft& event : heard->events) tell(chronicle, *heard, std::move(event), job.event == "notify");
  chronicle.save();
  if (heard->meaning == kStart && !chronicle.session().turn.is_open) setup_.on_opened(asking.session);
  if (is_at_home && job.can_be_answered()) setup_.on_asking(std::move(asking));
  return true;
}

bool Scribe::take_file(const std::string& name) {
  const auto leave_out = [&](const std::exception& error) {
    setup_.complain(fmt::format("left out the job {}: {}", name, error.what()));
  };
  spool::Job job;
  try {
    job =
        spool::Job::unpacked(sys::read_file(spool_.jobs() / name, 2 * spool::kMostPayloadBytes).value_or(""));
  } catch (const Error& error) {
    leave_out(error);
    return true;
  }
  store::Database& database = desk_.store.database();
  bool is_done = true;
  database.execute("SAVEPOINT job");
  try {
    is_done = take(name, job);
  } catch (const Error&) {
    throw;  // The store's, which may pass.
  } catch (const std::exception& error) {
    // Tried for ever, it would hold up every session's events.
    database.execute("ROLLBACK TO job");
    leave_out(error);
  }
  database.execute("RELEASE job");
  return is_done;
}

// A job is noted as done with its events, and removed only after that, so that a crash repeats nothing.
bool Scribe::drain() {
  constexpr std::chrono::milliseconds kMoment{15};
  const auto names = spool_.waiting();
  if (names.empty()) return false;
  store::Database& database = desk_.store.database();
  // The host and each box have a share, so that one box's backlog holds up no other's events.
  const auto share = kMoment * (1 + (std::ssize(names) / 500));
  std::map<std::string, std::chrono::steady_clock::duration> spent_by_source;
  std::vector<std::string> done;
  bool has_more = false;
  desk_.store.transaction([&] {
    for (auto query = database.prepare("SELECT name FROM done_jobs"); query.step();) {
      if (std::ranges::binary_search(names, query.text(0))) done.push_back(query.text(0));
    }
    const auto done_before = done;
    for (const std::string& name : names) {
      if (contains(done_before, name)) continue;
      auto& spent = spent_by_source[name.substr(std::min(name.find('+'), name.size()))];
      has_more = has_more || spent > share;
      if (spent > share) continue;
      const auto began = std::chrono::steady_clock::now();
      // Jobs that must wait would otherwise use up every share.
      if (!take_file(name)) continue;
      done.push_back(name);
      spent += std::chrono::steady_clock::now() - began;
    }
    database.execute("DELETE FROM done_jobs");
    store::Statement note = database.prepare("INSERT INTO done_jobs VALUES (?)");
    for (const std::string& name : done) note.bind(name).step();
  });
  for (const std::string& name : done) ::unlink((spool_.jobs() / name).c_str());
  jobs_taken_ += std::ssize(done);
  return has_more;
}

void Scribe::close_the_abandoned() {
  for (const Session& session : desk_.store.unfinished()) {
    // Looked at before the spool, so that an agent's last words are there by then.
    if (session.holders.empty() || session.is_held() || !spool_.waiting().empty()) continue;
    Chronicle::edit(desk_, session.reference(),
                    [](Chronicle& chronicle) { chronicle.end({{"reason", "other"}}); });
  }
}

}  // namespace garth::sessions
