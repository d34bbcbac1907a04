// The events lane.

#include <algorithm>
#include <map>
#include <set>

#include "board/routes.h"
#include "board/scrub.h"
#include "board/summary.h"
#include "sessions/harness.h"
#include "sessions/tiers.h"
#include "sys/clock.h"
#include "sys/unicode.h"

namespace garth::board {
namespace {

using net::member;
using net::text_at;

std::int64_t seq_of(const json::value& event) {
  return net::whole_number_at(member(event, "session"), "seq").value_or(-1);
}

std::string reference_of(const json::value& event) {
  return fmt::format("{}:{}", text_at(member(event, "harness"), "name"),
                     text_at(member(event, "session"), "id"));
}

// Why it will never be stored, or null.
const char* fault_of(const json::value& event) {
  const std::string_view type = text_at(event, "type");
  const auto tier = net::whole_number_at(event, "tier").value_or(-1);
  if (net::whole_number_at(event, "protocol") != 1) return "unsupported_protocol";
  const bool is_in_form = text_at(event, "id").size() == 26 && type.size() <= 128 && is_word(type, "._") &&
                          type == lowercase(type) && (type.contains('.') || type == "native") && tier >= 0 &&
                          seq_of(event) >= 0 && text_at(event, "time").size() <= 40 &&
                          sys::parse_iso_time(text_at(event, "time")) &&
                          !text_at(member(event, "harness"), "name").contains(':') &&
                          sessions::Reference::parse(reference_of(event)) &&
                          member(event, "data").is_object() && member(event, "privacy").is_object();
  if (!is_in_form) return "malformed";
  return tier < (type == "native" ? sessions::kTopTier : sessions::tier_of_type(type).value_or(0))
             ? "tier_type"
             : nullptr;
}

std::string searchable(std::string_view text) {
  std::string words = unicode_lowercase(text);
  std::ranges::replace(words, '\0', ' ');  // SQLite would look no further.
  return words;
}

std::string values_for(std::size_t rows, int columns) {
  std::string text;
  for (std::size_t at = 0; at < rows * columns; ++at)
    text += fmt::format("{}?{}", at % columns == 0 ? "),(" : ",", at + 1);
  return text.substr(2) + ")";
}

std::set<std::string> files_of(const std::vector<Row>& messages) {
  std::set<std::string> hashes;
  for (const Row& message : messages) {
    const json::value command = net::parse_json(text_at(net::parse_json(message.at(0)), "cmd"));
    for (const json::value& file : net::items_at(command, "files")) hashes.emplace(text_at(file, "sha256"));
  }
  return hashes;
}

// One session, locked for the rest of the transaction.
class Filing {
 public:
  Filing(const Call& call, std::string reference) : call_(call), reference_(std::move(reference)) {
    call.sql.lock(call.who.account + reference_);
    if (const auto row = call.sql.row("SELECT number, body FROM sessions WHERE account = ?1 AND ref = ?2",
                                      call.who.account, reference_)) {
      number_ = row->number(0);
      summary_ = Summary(row->at(1));
    }
  }

  bool exists() const { return summary_.state() != State::kForgotten; }

  // `events` are in order. Returns how many were new.
  std::int64_t take(const std::vector<const json::value*>& events) {
    std::set<std::int64_t> known;
    for (const json::value* event : events) {
      if (seq_of(*event) <= summary_.highest_seq() &&
          call_.sql.row("SELECT 1 FROM events WHERE session = ?1 AND seq = ?2", number_, seq_of(*event)))
        known.insert(seq_of(*event));
    }
    const std::set<std::string> open_before = open_attentions();
    std::int64_t count = 0;
    for (const json::value* event : events) {
      const bool erases = text_at(*event, "type") == "session.forgotten";
      // Whatever its number: a sender that has lost its count must still be able to erase. But the same one
      // sent again must spare what has come since.
      if ((!erases || !exists() || text_at(*event, "id") == summary_.forgotten_by()) &&
          (seq_of(*event) <= summary_.forgotten_up_to() || !known.insert(seq_of(*event)).second))
        continue;
      ++count;
      if (erases) {
        forget(seq_of(*event), text_at(*event, "id"));
      } else {
        summary_.take(*event, now_ms_);
        fresh_.push_back(event);
      }
    }
    if (count == 0) return 0;
    if (exists() && !is_another_machines()) summary_.set_machine(call_.who.subject);
    save();
    alert(open_before);
    return count;
  }

  void forget(std::int64_t seq, std::string_view event_id) {
    for (const char* table : {"events", "words"})
      call_.sql.rows(fmt::format("DELETE FROM {} WHERE session = ?1", table), number_);
    const auto commands =
        call_.sql.rows("DELETE FROM commands WHERE account = ?1 AND ref = ?2 RETURNING message",
                       call_.who.account, reference_);
    for (const std::string& sha256 : files_of(commands)) drop_unless_needed(sha256);
    if (exists() || !commands.empty()) scrub_after_commit(call_.sql);
    call_.sql.rows("UPDATE sessions SET bytes = 0, oldest_ms = ?2 WHERE number = ?1", number_, now_ms_);
    summary_.forget(seq, event_id);
    fresh_.clear();
  }

  void save() {
    std::vector<std::string> bodies;
    std::int64_t bytes = 0;
    bodies.reserve(fresh_.size());
    for (const json::value* event : fresh_) bytes += std::ssize(bodies.emplace_back(json::serialize(*event)));
    std::string words =
        reference_ + " " + sessions::Reference::parse(reference_).value_or(sessions::Reference{}).short_id();
    for (const char* name : {"title", "cwd", "repo", "branch", "machine", "model"})
      words.append("\n").append(summary_.fact(name));
    number_ = call_.sql.number(
        "INSERT INTO sessions (account, ref, state, last_ms, oldest_ms, bytes, machine, agent_account, "
        "launched_by, words, body) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT (account, ref) DO UPDATE SET "
        "state = ?3, last_ms = ?4, "
        "bytes = sessions.bytes + ?6, machine = ?7, agent_account = ?8, launched_by = ?9, words = ?10, body "
        "= ?11 RETURNING number",
        call_.who.account, reference_, static_cast<std::int64_t>(summary_.state()), summary_.last_ms(),
        now_ms_, bytes, summary_.fact("machine"), summary_.fact("account_id"), summary_.fact("launched_by"),
        searchable(words), summary_.text());
    call_.announce(call_.who.account, reference_);
    if (fresh_.empty()) return;
    std::vector<Value> values;
    for (std::size_t at = 0; at < fresh_.size(); ++at) {
      const json::value& event = *fresh_[at];
      values.insert(values.end(),
                    {number_, seq_of(event), now_ms_, std::ssize(bodies[at]), std::string_view(bodies[at])});
      if (text_at(event, "type") != "turn.transcript") continue;
      const json::value& data = member(event, "data");
      call_.sql.rows("INSERT INTO words VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING", number_, seq_of(event),
                     searchable(fmt::format("{}\n{}", text_at(data, "user"), text_at(data, "assistant"))));
    }
    thread_local std::map<std::size_t, std::string> inserts;
    std::string& insert = inserts[fresh_.size()];
    if (insert.empty()) insert = "INSERT INTO events VALUES " + values_for(fresh_.size(), 5);
    call_.sql.query(insert, values);
  }

 private:
  // Or one machine could have the replies and files that were meant for another.
  bool is_another_machines() const {
    const std::string_view known = summary_.machine_id();
    return !known.empty() && known != call_.who.subject &&
           call_.sql.row("SELECT 1 FROM machines WHERE id = ?1", known);
  }

  void drop_unless_needed(const std::string& sha256) const {
    const std::string& account = call_.who.account;
    // Waits for any command that is being queued with it.
    call_.sql.rows("UPDATE file_terms SET expires_ms = expires_ms WHERE account = ?1 AND sha256 = ?2",
                   account, sha256);
    if (call_.sql.row(
            "SELECT 1 FROM commands WHERE account = ?1 AND expires_ms > ?2 AND message LIKE ?3 LIMIT 1",
            account, now_ms_, "%" + sha256 + "%"))
      return;
    for (const char* table : {"file_terms", "files"})
      call_.sql.rows(fmt::format("DELETE FROM {} WHERE account = ?1 AND sha256 = ?2", table), account,
                     sha256);
  }

  std::set<std::string> open_attentions() const {
    std::set<std::string> ids;
    for (const json::value& open : summary_.attentions()) ids.emplace(text_at(open, "attention_id"));
    return ids;
  }

  void alert(const std::set<std::string>& open_before) const {
    constexpr std::int64_t kStaleMs = kHourMs;
    if (summary_.state() != State::kNeedsYou || now_ms_ - summary_.last_ms() > kStaleMs) return;
    const json::value& newest = summary_.attentions().back();
    if (open_before.contains(std::string(text_at(newest, "attention_id")))) return;
    const std::string_view kind = text_at(newest, "kind");
    std::string what = kind == "permission" ? "Asks for your approval" : "Needs you";
    if (kind == "idle") what = "Waits for your next message";
    if (!summary_.fact("machine").empty()) what += fmt::format(", on {}", summary_.fact("machine"));
    call_.after.alerts.push_back(
        {.account = call_.who.account,
         .title = std::string(summary_.fact("title").empty() ? reference_ : summary_.fact("title")),
         .body = what,
         .session = reference_});
  }

  const Call& call_;
  std::string reference_;
  std::int64_t now_ms_ = sys::now_ms();
  std::int64_t number_ = 0;
  Summary summary_{""};
  std::vector<const json::value*> fresh_;
};

}  // namespace

Response discover(const Call& call) {
  json::value document = net::parse_json(fmt::format(
      R"({{"protocol":[1],"max_tier":{0},"capabilities":["events","backfill","forget","control","garth"],"auth":["bearer"],
          "endpoints":{{"events":"{1}/events","control":"{1}/control"}},"batch":{{"max_events":{2},"max_bytes":{3}}},
          "control":{{"wait_max_s":{4},"open_pairing":true,"files":true,"inherit":true,"session_tools":[],
                     "signing":{{"algs":[-7,-257],"key_types":["passkey","device"]}}}}}})",
      call.settings.most_tier, kWirePath, kMostEvents, kMostBatchBytes, kLongestWaitSeconds));
  document.at("control").at("signing").as_object()["rp_id"] = call.settings.rp_id;
  return reply(200, document);
}

Response take_events(const Call& call) {
  const auto events = net::items_at(call.body, "events");
  if (const auto protocol = trimmed(call.request.head.fields.get("sessionpipe-protocol"));
      !protocol.empty() && protocol != "1") {
    json::object supported;
    supported["supported"].emplace_array().emplace_back(1);
    return Refusal(400, "unsupported_protocol", "This board speaks protocol 1.").response(supported);
  }
  require_form(!events.empty(), "The body must be JSON with a list of events.");
  require(std::ssize(events) <= kMostEvents, 413, "too_large", "A batch has at most 50 events.");
  std::map<std::string, std::vector<const json::value*>> by_session;
  json::array rejected;
  for (const json::value& event : events) {
    if (net::whole_number_at(event, "tier").value_or(0) > call.settings.most_tier)
      return Refusal(403, "tier_above_max", "This board takes no events of that tier.")
          .response({{"max_tier", call.settings.most_tier}});
    if (const char* fault = fault_of(event)) {
      rejected.push_back({{"id", first_bytes(text_at(event, "id"), 64)}, {"reason", fault}});
    } else {
      by_session[reference_of(event)].push_back(&event);
    }
  }
  std::int64_t accepted = 0;
  for (auto& [reference, own] : by_session) {
    std::ranges::stable_sort(own, {}, [](const json::value* event) { return seq_of(*event); });
    accepted += Filing(call, reference).take(own);
  }
  call.after.events = accepted;
  json::object counts{{"accepted", accepted},
                      {"duplicates", std::ssize(events) - accepted - std::ssize(rejected)},
                      {"max_tier", call.settings.most_tier}};
  counts["rejected"] = std::move(rejected);
  return reply(202, counts);
}

Response forget_session(const Call& call) {
  Filing filing(call, std::string(call.text("ref")));
  require(filing.exists(), 404, "not_found", "There is no such session.");
  filing.forget(0, {});
  filing.save();
  return {};
}

}  // namespace garth::board
