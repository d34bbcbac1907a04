#include "sessions/chronicle.h"

#include <algorithm>

#include "net/digest.h"
#include "redact/secrets.h"
#include "sessions/facts.h"
#include "sessions/tiers.h"
#include "sys/clock.h"
#include "sys/text.h"
#include "sys/unicode.h"
#include "workspace/checkout.h"

namespace garth::sessions {
namespace {

constexpr std::int64_t kProgressMs = 20'000;
constexpr std::size_t kMostAttentions = 256;
constexpr std::size_t kMostPaths = 500;

bool is_any(const Attention& /*attention*/) {
  return true;
}

}  // namespace

Chronicle::Chronicle(const Desk& desk, Session session, std::int64_t time_ms, std::string hook_event)
    : desk_(desk), session_(std::move(session)), time_ms_(time_ms), hook_event_(std::move(hook_event)) {}

void Chronicle::edit(const Desk& desk, const Reference& reference,
                     const std::function<void(Chronicle&)>& write) {
  desk.store.transaction([&] {
    auto session = desk.store.find(reference);
    if (!session || session->is_forgotten) return;
    Chronicle chronicle(desk, std::move(*session), sys::now_ms());
    write(chronicle);
    chronicle.save();
  });
}

void Chronicle::write(const Draft& event, std::int64_t seq, std::string_view only_for) {
  json::object harness{{"name", session_.harness}};
  net::put_text(harness, "version", session_.version);
  net::put_text(harness, "event", hook_event_);
  json::object block = session_.facts;
  block["id"] = session_.id;
  block["seq"] = seq;
  if (!session_.is_forgotten) net::put_text(block, "machine", desk_.store.machine_name());
  net::put_text(block, "cwd", tilded(session_.folder, desk_.folders));
  json::object whole{
      {"id", net::new_ulid(time_ms_)}, {"type", event.type}, {"time", sys::iso_time(time_ms_)}};
  whole["harness"] = std::move(harness);
  whole["session"] = std::move(block);
  whole["data"] = event.data;
  if (!session_.box.empty()) whole["data"].get_object()["garth_boxed"] = true;
  desk_.store.add_event(session_.reference(), std::move(whole), only_for);
}

// Numbers start at 1, as 0 is the backfill's.
void Chronicle::tell(const Draft& event) {
  if (event.type == "session.heartbeat" && std::abs(time_ms_ - session_.beat_ms) < kMinuteMs) return;
  if (session_.seq == 0 && event.type != "session.started" && !session_.is_forgotten)
    write({"session.started", {{"source", "unknown"}}}, ++session_.seq);
  write(event, ++session_.seq);
  if (session_.started_ms == 0) session_.started_ms = time_ms_;
  session_.last_ms = time_ms_;
  if (tier_of_type(event.type) == 0) session_.beat_ms = time_ms_;
}

void Chronicle::name_after(std::string_view prompt) {
  constexpr std::size_t kLongestTitle = 80;
  if (session_.facts.contains("title")) return;
  const std::string clean = redact::secrets(trimmed(prompt));
  if (clean.empty()) return;
  merge_facts(
      session_.facts,
      {{"title", cut_end(trimmed(std::string_view(clean).substr(0, clean.find('\n'))), kLongestTitle)},
       {"title_source", "first-ask"}});
}

void Chronicle::learn(Excerpt excerpt) {
  if (const json::value* folder = excerpt.facts.if_contains("cwd");
      folder != nullptr && session_.folder.empty()) {
    const Path path = sys::normalized(net::as_text(*folder));
    // The kernel would read "..\0x" as "..".
    if (path.is_absolute() && path.native().size() < PATH_MAX && !path.native().contains('\0'))
      session_.folder = path;
  }
  // A box can claim no folder but its own.
  if (!session_.box.empty() && !session_.folder.empty() && !sys::is_within(session_.folder, session_.box))
    session_.folder = session_.box;
  excerpt.facts.erase("cwd");
  merge_facts(session_.facts, excerpt.facts);
  if (!excerpt.version.empty()) session_.version = first_bytes(redact::secrets(excerpt.version), 64);
  if (session_.started_ms == 0) session_.started_ms = excerpt.first_ms;
  if (const auto first = std::ranges::find_if(excerpt.speeches, &Speech::is_users);
      first != excerpt.speeches.end())
    name_after(first->text);
}

void Chronicle::look_around() {
  merge_facts(session_.facts, look_up_facts(desk_.home_of(session_), session_));
}

// An agent's file lags its hooks, so records belong to a turn by their times, and its last words come from
// the hook.
json::object Chronicle::exchange(std::string_view last_words, bool is_final) {
  const Turn& turn = session_.turn;
  Excerpt excerpt = turn.is_narrated ? Excerpt{{}, session_.offset}
                                     : read_since_offset(desk_.home_of(session_), session_, time_ms_);
  std::string user = turn.prompt;
  std::string assistant;
  for (const Speech& speech : excerpt.speeches) {
    if (speech.is_users && turn.prompt.empty()) {
      user = speech.text;
      assistant.clear();
    }
    if (!speech.is_users && (speech.time_ms == 0 || speech.time_ms >= turn.started_ms || turn.prompt.empty()))
      assistant.append(assistant.empty() ? "" : "\n\n").append(speech.text);
  }
  if (turn.prompt.empty() && user.empty() && !last_words.empty()) assistant.clear();
  last_words = trimmed(last_words);
  // Gemini CLI's are all that it said in the turn, and in those before it that its hook made go on.
  if (session_.harness == kGemini && turn.is_steered && !assistant.empty()) last_words = {};
  if (session_.harness == kGemini && !last_words.empty()) assistant.clear();
  if (!assistant.ends_with(last_words)) assistant.append(assistant.empty() ? "" : "\n\n").append(last_words);
  if (is_final) session_.offset = excerpt.end;
  learn(std::move(excerpt));
  return {{"turn", session_.turns},
          {"user", user},
          {"assistant", assistant},
          {"at", sys::iso_time(turn.started_ms)}};
}

void Chronicle::begin_turn(std::string_view prompt, json::object data) {
  // A prompt can be typed in the middle of a turn.
  const bool was_steered = session_.turn.is_open && session_.turn.is_steered;
  if (session_.turn.is_open) {
    tell({"turn.transcript", exchange("", true)});
    ++session_.turns;
  }
  session_.turn = {.is_open = true,
                   .is_steered = was_steered,
                   .id = data.contains("turn_id") ? net::as_text(data["turn_id"]) : "",
                   .prompt = cut_end(redact::secrets(trimmed(prompt)), kLongestSpeech),
                   .started_ms = time_ms_,
                   .progress_ms = time_ms_};
  if (!data.contains("injected")) name_after(session_.turn.prompt);
  tell({"turn.started", std::move(data)});
  if (session_.turn.prompt.empty()) return;
  tell({"turn.progress",
        {{"turn", session_.turns},
         {"user", session_.turn.prompt},
         {"assistant", ""},
         {"at", sys::iso_time(time_ms_)}}});
}

void Chronicle::tell_of_files(const json::object& result) {
  const json::value* input = result.if_contains("input");
  if (input == nullptr || result.at("ok") != true) return;
  const auto all_written = paths_written(result.at("tool").as_string(), *input);
  if (all_written.empty()) return;
  const Path top = session_.box.empty() ? workspace::find_checkout(session_.folder, desk_.folders.home)
                                        : Path(session_.box);
  json::array paths;
  for (const auto& written : all_written) {
    if (paths.size() == kMostPaths) break;
    const Path path = sys::normalized(Path(session_.folder) / written.substr(0, PATH_MAX));
    paths.emplace_back(sys::is_within(path, top) ? path.lexically_relative(top).native()
                                                 : tilded(path, desk_.folders));
  }
  tell({"files.changed", json::object{{"paths", std::move(paths)}}});
}

void Chronicle::tell_of_tool(const Draft& event) {
  tell(event);
  if (event.type == "tool.ended") tell_of_files(event.data);
  tell({"session.heartbeat", {}});
  Turn& turn = session_.turn;
  if (!turn.is_open || turn.is_narrated || std::abs(time_ms_ - turn.progress_ms) < kProgressMs) return;
  turn.progress_ms = time_ms_;
  tell({"turn.progress", exchange("", false)});
}

void Chronicle::end_turn(std::string_view last_words, json::object data) {
  Turn& turn = session_.turn;
  clear(is_any, "cancelled");
  if (turn.is_open && time_ms_ >= turn.started_ms) data["ms"] = time_ms_ - turn.started_ms;
  if (turn.started_ms == 0) turn.started_ms = time_ms_;
  json::object said = exchange(last_words, true);
  if (turn.is_steered)
    session_.reply = cut_start(redact::secrets(said["assistant"].as_string()), kLongestSpeech);
  const bool has_words = said["user"] != "" || said["assistant"] != "";
  tell({"turn.ended", std::move(data)});
  if (has_words) tell({"turn.transcript", std::move(said)});
  ++session_.turns;
  turn = {.id = turn.id, .started_ms = time_ms_};
}

void Chronicle::end(json::object data) {
  if (session_.turn.is_open) end_turn("", {{"reason", "interrupt"}});
  clear(is_any, "cancelled");
  tell({"session.ended", std::move(data)});
}

void Chronicle::raise(Attention attention) {
  if (session_.attentions.size() >= kMostAttentions) {
    const std::string oldest = session_.attentions.front().id;
    clear([&](const Attention& open) { return open.id == oldest; }, "unknown");
  }
  tell({"attention.needed", attention.data});
  if (session_.attention(attention.id) != nullptr) return;
  const json::value event{{"type", "attention.needed"}, {"data", attention.data}};
  attention.data = shaped(event, {}).value_or(json::object())["data"].as_object();
  session_.attentions.push_back(std::move(attention));
}

void Chronicle::clear(const std::function<bool(const Attention&)>& is_over, std::string_view how) {
  for (const Attention& attention : session_.attentions) {
    if (is_over(attention)) tell({"attention.cleared", {{"attention_id", attention.id}, {"how", how}}});
  }
  std::erase_if(session_.attentions, is_over);
}

void Chronicle::introduce(std::string_view sink, bool knows_turns) {
  Draft event{
      "session.backfill",
      {{"started_at", sys::iso_time(session_.started_ms)}, {"last_at", sys::iso_time(session_.last_ms)}}};
  if (knows_turns) event.data["turns"] = session_.turns;
  write(event, 0, sink);
}

void Chronicle::forget() {
  desk_.store.erase_events(session_.reference());
  session_ = {.harness = session_.harness,
              .id = session_.id,
              .own_id = session_.own_id,
              .box = session_.box,
              .seq = session_.seq,
              .is_forgotten = true};
  tell({"session.forgotten", {}});
}

}  // namespace garth::sessions
