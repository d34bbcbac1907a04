// What the page reads of sessions.

#include <algorithm>
#include <map>

#include "board/routes.h"
#include "board/summary.h"
#include "sys/clock.h"
#include "sys/unicode.h"

namespace garth::board {
namespace {

constexpr std::int64_t kSessionsShown = 100;
constexpr std::int64_t kEventsShown = 500;
constexpr std::int64_t kBytesShown = std::int64_t{4} << 20;

std::string pattern_for(std::string_view text) {
  std::string pattern = "%";
  for (const char c : unicode_lowercase(text))
    pattern.append(c == '%' || c == '_' || c == '!' ? "!" : "") += c;
  return pattern + "%";
}

class Viewer {
 public:
  explicit Viewer(const Call& call) : call_(call) {}

  json::object view(const Summary& summary, std::string_view reference, std::int64_t state) {
    json::object shown = summary.view(reference, static_cast<State>(state));
    const auto [known, is_new] =
        machines_.try_emplace({std::string(summary.machine_id()), std::string(summary.fact("machine"))});
    if (is_new) known->second = machine_for(known->first.first, known->first.second);
    shown["machine_id"] = known->second;
    return shown;
  }

 private:
  // A token that no pairing made, or one from before the machine paired again, leaves only its name to go by.
  json::value machine_for(const std::string& id, const std::string& name) const {
    if (call_.sql.row("SELECT 1 FROM machines WHERE id = ?1 AND account = ?2", id, call_.who.account))
      return json::string(id);
    const auto named = call_.sql.rows("SELECT id FROM machines WHERE account = ?1 AND name = ?2 LIMIT 2",
                                      call_.who.account, name);
    return named.size() == 1 ? json::value(named.front().at(0)) : json::value();
  }

  const Call& call_;
  std::map<std::pair<std::string, std::string>, json::value> machines_;
};

json::array commands_of(const Call& call, const std::string& reference) {
  json::array commands;
  for (const Row& row : call.sql.rows("SELECT kind, message, expires_ms, outcome, ack, is_final, "
                                      "hidden_until_ms FROM commands WHERE account = ?1 AND ref = ?2 "
                                      "ORDER BY number DESC LIMIT 50",
                                      call.who.account, reference)) {
    const json::value message = net::parse_json(row.at(1));
    // One that was taken late has its time to finish.
    const bool is_over = row.number(5) == 0 && std::max(row.number(2), row.number(6)) < sys::now_ms();
    json::object shown{{"kind", row.at(0)}, {"outcome", is_over ? "expired" : row.at(3)}};
    for (const char* key : {"id", "cmd", "at", "expires_at"}) shown[key] = net::member(message, key);
    shown["ack"] = net::parse_json(row.at(4));
    if (json::object* ack = shown["ack"].if_object(); ack != nullptr && is_over)
      (*ack)["detail"] = "the machine took it, and never said how it ended";
    commands.insert(commands.begin(), std::move(shown));
  }
  return commands;
}

// As they are stored, with no need to parse them.
std::string events_of(const Call& call, std::int64_t session, bool& has_more) {
  const auto after = parse_number<std::int64_t>(call.request.query("after"));
  const auto sizes =
      after ? call.sql.rows(
                  "SELECT seq, bytes FROM events WHERE session = ?1 AND seq > ?2 ORDER BY seq LIMIT ?3",
                  session, *after, kEventsShown + 1)
            : call.sql.rows(
                  "SELECT seq, bytes FROM events WHERE session = ?1 AND seq < ?2 ORDER BY seq DESC LIMIT ?3",
                  session, parse_number<std::int64_t>(call.request.query("before")).value_or(INT64_MAX),
                  kEventsShown + 1);
  std::int64_t count = 0;
  for (std::int64_t bytes = 0; count < std::min(kEventsShown, std::ssize(sizes)) && bytes < kBytesShown;
       ++count)
    bytes += sizes[count].number(1);
  has_more = count < std::ssize(sizes);
  std::string events;
  if (count == 0) return events;
  const std::int64_t one_end = sizes.front().number(0);
  const std::int64_t other_end = sizes[count - 1].number(0);
  for (const Row& row :
       call.sql.rows("SELECT body FROM events WHERE session = ?1 AND seq BETWEEN ?2 AND ?3 ORDER BY seq",
                     session, std::min(one_end, other_end), std::max(one_end, other_end)))
    events.append(events.empty() ? "" : ",").append(row.at(0));
  return events;
}

}  // namespace

Response list_sessions(const Call& call) {
  std::vector<std::string> texts{call.who.account};
  std::string where = "account = ?1 AND state >= 0";
  for (const auto& [parameter, column] :
       {std::pair{"machine", "machine"}, {"account", "agent_account"}, {"launched_by", "launched_by"}}) {
    if (std::string wanted = call.request.query(parameter); !wanted.empty()) {
      texts.push_back(std::move(wanted));
      where += fmt::format(" AND {} = ?{}", column, texts.size());
    }
  }
  if (const std::string sought = call.request.query("q"); !trimmed(sought).empty()) {
    texts.push_back(pattern_for(trimmed(sought)));
    where += fmt::format(
        " AND (words LIKE ?{0} ESCAPE '!' OR EXISTS (SELECT 1 FROM words said WHERE said.session = number "
        "AND "
        "said.text LIKE ?{0} ESCAPE '!'))",
        texts.size());
  }
  std::vector<Value> values(texts.begin(), texts.end());
  const std::int64_t offset = std::clamp<std::int64_t>(
      parse_number<std::int64_t>(call.request.query("offset")).value_or(0), 0, INT32_MAX);
  values.emplace_back(offset);
  const auto rows = call.sql.query(
      fmt::format("SELECT ref, state, body FROM sessions WHERE {} ORDER BY state, last_ms DESC, number "
                  "LIMIT {} OFFSET ?{}",
                  where, kSessionsShown, values.size()),
      values);
  values.pop_back();
  std::map<std::int64_t, std::int64_t> by_state;
  // A search for something rare has read every conversation, and need not do so twice.
  if (offset == 0 && std::ssize(rows) < kSessionsShown) {
    for (const Row& row : rows) ++by_state[row.number(1)];
  } else {
    for (const Row& row : call.sql.query(
             fmt::format("SELECT state, count(*) FROM sessions WHERE {} GROUP BY state", where), values))
      by_state[row.number(0)] = row.number(1);
  }
  json::object counts{{"needs_you", 0}, {"working", 0}, {"done", 0}};
  std::int64_t total = 0;
  for (const auto& [state, count] : by_state) {
    counts[name_of(static_cast<State>(state))] = count;
    total += count;
  }
  json::object list{{"counts", counts}, {"more", offset + kSessionsShown < total}};
  json::array& sessions = list["sessions"].emplace_array();
  Viewer viewer(call);
  for (const Row& row : rows)
    sessions.emplace_back(viewer.view(Summary(row.at(2)), row.at(0), row.number(1)));
  return reply(200, list);
}

Response show_session(const Call& call) {
  const std::string reference = call.request.query("ref");
  const auto row =
      call.sql.row("SELECT number, state, body FROM sessions WHERE account = ?1 AND ref = ?2 AND state >= 0",
                   call.who.account, reference);
  json::object shown{{"session", nullptr}, {"progress", nullptr}, {"more", false}};
  shown["commands"] = commands_of(call, reference);
  require(row || !shown["commands"].get_array().empty(), 404, "not_found",
          "There is no such session. It may have been forgotten.");
  std::string events;
  if (row) {
    const Summary summary(row->at(2));
    shown["session"] = Viewer(call).view(summary, reference, row->number(1));
    events = events_of(call, row->number(0), shown["more"].get_bool());
    if (const auto progress = call.sql.row("SELECT body FROM events WHERE session = ?1 AND seq = ?2",
                                           row->number(0), summary.progress_seq()))
      shown["progress"] = net::member(net::parse_loose_json(progress->at(0)), "data");
  }
  return {.status = 200,
          .body = fmt::format(R"({{"events":[{}],{})", events, json::serialize(shown).substr(1))};
}

}  // namespace garth::board
