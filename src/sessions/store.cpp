#include "sessions/store.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include <boost/describe/class.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "sessions/tiers.h"
#include "sys/clock.h"
#include "sys/inert.h"
#include "sys/process_mark.h"

namespace garth::sessions {

BOOST_DESCRIBE_STRUCT(Turn, (),
                      (is_open, is_steered, awaits_prompt, is_narrated, is_settled, id, prompt, failed_calls,
                       started_ms, progress_ms))
BOOST_DESCRIBE_STRUCT(Attention, (), (id, subagent, approval, data))
BOOST_DESCRIBE_STRUCT(Session, (),
                      (harness, id, own_id, box, folder, version, facts, seq, started_ms, last_ms, beat_ms,
                       turns, transcript, offset, turn, attentions, holders, holder_seen_ms, reply, level,
                       model, fork, is_forgotten))

namespace {

constexpr std::string_view kOutbox = "outbox";

constexpr auto kMigrations = std::to_array<const char*>({R"(
  CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE sessions (
    reference TEXT PRIMARY KEY, own TEXT NOT NULL, last_ms INTEGER NOT NULL, is_unfinished INTEGER NOT NULL,
    state TEXT NOT NULL);
  CREATE INDEX sessions_by_own_id ON sessions (own);
  CREATE INDEX sessions_by_time ON sessions (last_ms);
  CREATE INDEX unfinished_sessions ON sessions (is_unfinished) WHERE is_unfinished;
  CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time_ms INTEGER NOT NULL, session TEXT NOT NULL, only_for TEXT NOT NULL,
    event TEXT NOT NULL);
  CREATE INDEX outbox_by_session ON outbox (session);
  CREATE TABLE spans (name TEXT, first_id INTEGER, bytes INTEGER NOT NULL, PRIMARY KEY (name, first_id))
    WITHOUT ROWID;
  CREATE TABLE cursors (
    name TEXT PRIMARY KEY, position INTEGER NOT NULL, batch_end INTEGER NOT NULL, delivered INTEGER NOT NULL,
    skipped INTEGER NOT NULL, overtaken INTEGER NOT NULL, tries INTEGER NOT NULL, refusals INTEGER NOT NULL,
    next_try_ms INTEGER NOT NULL, error TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE done_jobs (name TEXT PRIMARY KEY) WITHOUT ROWID;
  CREATE TABLE commands (
    nonce TEXT PRIMARY KEY, signed_ms INTEGER NOT NULL, time_ms INTEGER NOT NULL, receiver TEXT NOT NULL,
    id TEXT NOT NULL, is_start INTEGER NOT NULL, ack TEXT NOT NULL, is_sent INTEGER NOT NULL);
  CREATE INDEX commands_by_id ON commands (receiver, id);
  CREATE INDEX unsent_commands ON commands (receiver) WHERE NOT is_sent;
)"});

Path prepared(const spool::Spool& spool) {
  sys::make_private_dirs(spool.folder());
  return spool.database();
}

std::string own_key(std::string_view box, const Reference& own) {
  return own.text().append(" ").append(box);
}

Session session_in(const store::Statement& row) {
  return json::value_to<Session>(net::parse_loose_json(row.text(0)));
}

std::optional<Session> one_of(store::Statement& query) {
  return query.step() ? std::optional(session_in(query)) : std::nullopt;
}

}  // namespace

bool Session::is_held() const {
  return std::ranges::any_of(holders, sys::is_running);
}

const Attention* Session::attention(std::string_view attention_id) const {
  const auto found = std::ranges::find(attentions, attention_id, &Attention::id);
  return found == attentions.end() ? nullptr : &*found;
}

Store::Store(const spool::Spool& spool) : database_(prepared(spool), kMigrations) {
  database_.execute("PRAGMA secure_delete = ON; PRAGMA cache_size = -512");
}

void Store::transaction(const std::function<void()>& work) {
  if (std::exchange(is_in_transaction_, true)) {
    work();
    return;
  }
  try {
    database_.transaction([&] {
      work();
      if (!growth_.empty()) store::tally(database_, kOutbox, std::exchange(growth_, {}));
    });
  } catch (...) {
    is_in_transaction_ = false;
    growth_.clear();
    throw;
  }
  is_in_transaction_ = false;
}

json::value Store::setting(std::string_view name) {
  store::Statement query = database_.prepare("SELECT value FROM settings WHERE name = ?");
  return query.bind(name).step() ? net::parse_loose_json(query.text(0)) : json::value();
}

void Store::set(std::string_view name, const json::value& value) {
  const std::string text = json::serialize(value);
  database_.prepare("INSERT OR REPLACE INTO settings VALUES (?, ?)").bind(name, text).step();
}

std::string Store::machine_name() {
  if (const json::value name = setting("name"); name.is_string()) return net::as_text(name);
  std::array<char, 81> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<Session> Store::find(const Reference& reference) {
  const std::string key = reference.text();
  return one_of(database_.prepare("SELECT state FROM sessions WHERE reference = ?").bind(key));
}

std::optional<Session> Store::find_by_own_id(std::string_view box, const Reference& own) {
  const std::string key = own_key(box, own);
  return one_of(database_.prepare("SELECT state FROM sessions WHERE own = ?").bind(key));
}

void Store::save(const Session& session) {
  const std::string reference = session.reference().text();
  const std::string own = own_key(session.box, {session.harness, session.own_id});
  const std::string state = json::serialize(json::value_from(session));
  database_.prepare("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)")
      .bind(reference, own, session.last_ms,
            std::int64_t{session.turn.is_open || !session.attentions.empty()}, state)
      .step();
}

void Store::remove(const Reference& reference) {
  const std::string key = reference.text();
  database_.prepare("DELETE FROM sessions WHERE reference = ?").bind(key).step();
}

void Store::for_each_session(const std::function<void(Session)>& take, std::int64_t since_ms) {
  store::Statement query =
      database_.prepare("SELECT state FROM sessions WHERE last_ms >= ? ORDER BY last_ms");
  for (query.bind(since_ms); query.step();) take(session_in(query));
}

std::vector<Session> Store::unfinished() {
  std::vector<Session> sessions;
  for (auto query = database_.prepare("SELECT state FROM sessions WHERE is_unfinished"); query.step();)
    sessions.push_back(session_in(query));
  return sessions;
}

void Store::add_event(const Reference& session, const json::value& event, std::string_view only_for) {
  const std::string reference = session.text();
  const std::string text = inert_json(json::serialize(shaped(event, {}).value_or(json::object())));
  store::Statement insert = database_.prepare("INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?) RETURNING id");
  insert.bind(sys::now_ms(), reference, only_for, text).step();
  growth_[store::span_of(insert.integer(0))] += std::ssize(text);
  insert.step();
}

void Store::read_events(std::int64_t after, std::int64_t up_to, std::string_view sink,
                        const std::function<bool(std::int64_t id, const json::value& event)>& take) {
  store::Statement query = database_.prepare(
      "SELECT id, event FROM outbox WHERE id > ?1 AND id <= ?2 AND (?3 = '' OR only_for IN ('', ?3)) ORDER "
      "BY id");
  for (query.bind(after, up_to, sink); query.step();) {
    if (!take(query.integer(0), net::parse_json(query.text(1)))) return;
  }
}

std::int64_t Store::last_event() {
  return store::last_id(database_, kOutbox);
}

void Store::erase_events(const Reference& session) {
  const std::string reference = session.text();
  database_.prepare("DELETE FROM outbox WHERE session = ?").bind(reference).step();
}

void Store::prune() {
  constexpr store::Retention kWhileOwed{.days = 365, .bytes = std::int64_t{2} << 30};
  constexpr std::int64_t kMostSessions = 100'000;
  transaction([&] {
    const std::int64_t last = last_event();
    const bool is_owed = database_.prepare("SELECT 1 FROM cursors WHERE position < ?").bind(last).step();
    if (store::keep_within(database_, kOutbox, {}, is_owed ? kWhileOwed : store::Retention{}))
      set("dropped", store::first_id(database_, kOutbox) - 1);
    database_
        .prepare(
            "DELETE FROM sessions WHERE last_ms < (SELECT last_ms FROM sessions ORDER BY 1 DESC LIMIT 1 "
            "OFFSET ?)")
        .bind(kMostSessions)
        .step();
  });
}

std::int64_t Store::last_dropped_event() {
  return net::whole_number_in(setting("dropped")).value_or(0);
}

}  // namespace garth::sessions
