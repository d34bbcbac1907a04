#include "board/summary.h"

#include <algorithm>

#include "sessions/facts.h"
#include "sys/clock.h"
#include "sys/text.h"
#include "sys/unicode.h"

namespace garth::board {
namespace {

using net::member;
using net::text_at;

constexpr std::size_t kMostAttentions = 128;
constexpr auto kFacts =
    std::to_array<std::string_view>({"machine", "cwd", "repo", "branch", "model", "url", "account_id",
                                     "attended", "launched_by", "parent_id"});

std::int64_t seq_of(const json::value& entry) {
  return net::whole_number_at(entry, "seq").value_or(0);
}

json::array& list_in(json::object& object, std::string_view name) {
  json::value& list = object[name];
  return list.is_array() ? list.get_array() : list.emplace_array();
}

template <class Test>
void drop(json::array& list, Test is_over) {
  list.erase(std::remove_if(list.begin(), list.end(), is_over), list.end());
}

}  // namespace

std::string_view name_of(State state) {
  if (state == State::kNeedsYou) return "needs_you";
  return state == State::kWorking ? "working" : "done";
}

Summary::Summary(std::string_view stored) : body_(net::parse_loose_json(stored.empty() ? "{}" : stored)) {
  if (!body_.is_object()) body_.emplace_object();
}

std::int64_t Summary::number(std::string_view name, std::int64_t otherwise) const {
  return net::whole_number_at(body_, name).value_or(otherwise);
}

// False if a later event has already set it.
bool Summary::advance(std::string_view mark, std::int64_t seq) {
  if (seq < number(mark, -1)) return false;
  members()[mark] = seq;
  return true;
}

// Each from the latest event that has it.
void Summary::take_facts(const json::value& block) {
  constexpr std::size_t kLongest = 1025;
  const std::int64_t seq = seq_of(block);
  const auto facts = [&]() -> json::object& {
    json::value& known = members()["facts"];
    return known.is_object() ? known.get_object() : known.emplace_object();
  };
  for (const std::string_view name : kFacts) {
    const json::value& value = member(block, name);
    if ((name == "attended" ? !value.is_bool() : text_at(block, name).empty()) || !advance(name, seq))
      continue;
    if (json::value& known = facts()[name]; known != value)
      known = value.is_bool() ? value : json::value(cut_end(value.get_string(), kLongest));
  }
  const std::string_view title = text_at(block, "title");
  const std::int64_t rank = std::max(sessions::rank_of_title(text_at(block, "title_source")), 1);
  if (title.empty() || std::pair(rank, seq) < std::pair(number("title_rank", 0), number("title", 0))) return;
  facts()["title"] = cut_end(title, 201);
  members()["title_rank"] = rank;
  members()["title"] = seq;
}

// A sender's clock may be ahead, and must not keep its session on top.
void Summary::take_times(const json::value& event, std::int64_t arrived_ms) {
  const auto time_in = [&](const json::value& holder, std::string_view key) {
    return std::clamp<std::int64_t>(sys::parse_iso_time(text_at(holder, key)).value_or(arrived_ms), 0,
                                    arrived_ms);
  };
  const bool is_backfill = text_at(event, "type") == "session.backfill";
  const std::int64_t last = is_backfill ? time_in(member(event, "data"), "last_at") : time_in(event, "time");
  const std::int64_t first = is_backfill ? time_in(member(event, "data"), "started_at") : last;
  members()["started_ms"] = std::min(first, number("started_ms", first));
  members()["last_ms"] = std::max(last, last_ms());
}

void Summary::take_attention(const json::value& event, std::int64_t seq) {
  const json::value& data = member(event, "data");
  const std::string_view id = text_at(data, "attention_id");
  if (id.empty() || id.size() > 129) return;
  const auto is_earlier = [&](const json::value& entry) {
    return text_at(entry, "attention_id") == id && seq_of(entry) <= seq;
  };
  const auto is_later = [&](const json::value& entry) {
    return text_at(entry, "attention_id") == id && seq_of(entry) > seq;
  };
  const bool is_needed = text_at(event, "type") == "attention.needed";
  drop(list_in(members(), "attentions"), is_earlier);
  drop(list_in(members(), "cleared"), is_earlier);
  if (std::ranges::any_of(net::items_at(body_, "cleared"), is_later) ||
      std::ranges::any_of(attentions(), is_later))
    return;
  // Only what the page shows, since it is read with every list of sessions.
  json::object entry{{"attention_id", id}, {"seq", seq}};
  for (const char* key :
       {"kind", "tool", "message", "garth_text", "garth_salt", "garth_note", "garth_agent_id"}) {
    if (is_needed)
      net::put_text(entry, key,
                    cut_end(text_at(data, key), std::string_view(key) == "garth_text" ? 20'000 : 201));
  }
  if (net::has(data, "garth_needs_confirm"))
    entry["garth_needs_confirm"] = net::is_true_at(data, "garth_needs_confirm");
  if (is_needed) entry["at"] = text_at(event, "time");
  json::array& list = list_in(members(), is_needed ? "attentions" : "cleared");
  list.emplace(std::ranges::upper_bound(list, seq, {}, seq_of), std::move(entry));
  if (list.size() > kMostAttentions) list.erase(list.begin());
}

// A subagent's prompt stays open while its parent uses tools.
bool Summary::is_past(const json::value& attention) const {
  return seq_of(attention) < number("calm", -1) ||
         (seq_of(attention) < number("tool", -1) && !net::has(attention, "garth_agent_id"));
}

void Summary::take(const json::value& event, std::int64_t arrived_ms) {
  const std::string_view type = text_at(event, "type");
  const json::value& data = member(event, "data");
  const std::int64_t seq = seq_of(member(event, "session"));
  if (advance("seq", seq)) members()["tier"] = member(event, "tier");
  if (net::is_true_at(data, "garth_boxed")) members()["boxed"] = true;
  take_facts(member(event, "session"));
  take_times(event, arrived_ms);
  if (type == "attention.needed" || type == "attention.cleared") take_attention(event, seq);
  if (type == "turn.progress") advance("progress", seq);
  if (type == "turn.transcript" || type == "turn.ended") advance("told", seq);

  // A subagent can go on beside a prompt, or after its parent's turn.
  const bool is_own_tool = type.starts_with("tool.") && !net::has(data, "agent_id");
  const bool is_end = type == "turn.ended" || type == "session.ended";
  if (is_own_tool) advance("tool", seq);
  if (is_end || type == "turn.started") advance("calm", seq);
  if (!attentions().empty())
    drop(list_in(members(), "attentions"), [&](const json::value& open) { return is_past(open); });
  if (!net::items_at(body_, "cleared").empty())
    drop(list_in(members(), "cleared"),
         [&](const json::value& one) { return seq_of(one) < number("calm", -1); });
  // Apart from the turn, so that one from background work leaves the count of that work as it is.
  const bool is_beat = type == "session.heartbeat";
  if (is_beat) advance("beat", seq);
  const bool is_work = type == "turn.started" || (is_own_tool && type == "tool.started");
  if ((is_work || is_end) && advance("turn", seq)) {
    members()["is_working"] = is_work;
    members()["background"] = type == "turn.ended" && net::whole_number_at(data, "background")
                                  ? member(data, "background")
                                  : json::value();
  }
  if ((is_work || is_beat || type == "session.started" || type == "session.ended") && advance("life", seq))
    members()["ended"] = type == "session.ended";
}

void Summary::set_machine(std::string_view id) {
  net::put_text(members(), "machine_id", id);
}

void Summary::forget(std::int64_t seq, std::string_view event_id) {
  body_ = json::object{{"forgotten", std::max({seq, highest_seq(), forgotten_up_to()})},
                       {"forgotten_by", event_id.empty() ? forgotten_by() : event_id}};
}

State Summary::state() const {
  if (highest_seq() < 0) return State::kForgotten;
  const bool has_background = number("background", 0) > 0;
  if (std::ranges::any_of(attentions(), [&](const json::value& open) {
        return !has_background || text_at(open, "kind") != "idle";
      }))
    return State::kNeedsYou;
  const bool is_working = net::is_true_at(body_, "is_working") || number("beat", -1) > number("turn", -1);
  return has_background || is_working ? State::kWorking : State::kDone;
}

std::int64_t Summary::progress_seq() const {
  return number("progress", -1) > number("told", -1) ? number("progress", -1) : -1;
}

json::object Summary::view(std::string_view reference, State state) const {
  const auto session = sessions::Reference::parse(reference).value_or(sessions::Reference{});
  json::object shown =
      member(body_, "facts").is_object() ? member(body_, "facts").get_object() : json::object();
  shown.insert({{"ref", reference},
                {"harness", session.harness},
                {"id", session.id},
                {"short_id", session.short_id()},
                {"state", name_of(state)},
                {"started_at", sys::iso_time(number("started_ms", 0))},
                {"last_at", sys::iso_time(last_ms())},
                {"ended", net::is_true_at(body_, "ended")},
                {"boxed", net::is_true_at(body_, "boxed")}});
  for (const char* key : {"machine_id", "tier", "background"}) shown[key] = member(body_, key);
  json::array& open = shown["attentions"].emplace_array();
  if (state == State::kNeedsYou) open.insert(open.end(), attentions().begin(), attentions().end());
  return shown;
}

}  // namespace garth::board
