#include <fmt/format.h>

#include "board/sql.h"

namespace garth::board {
namespace {

// Entry N takes the tables from format N to N + 1. A released entry never changes.
constexpr auto kMigrations = std::to_array<const char*>({R"(
  CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
  CREATE TABLE accounts (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, is_owner BIGINT NOT NULL);
  CREATE TABLE keys (
    id TEXT PRIMARY KEY, account TEXT NOT NULL, name TEXT NOT NULL, record TEXT NOT NULL, created_ms BIGINT NOT NULL);
  CREATE INDEX keys_by_account ON keys (account);
  CREATE TABLE tokens (
    hash TEXT PRIMARY KEY, id TEXT NOT NULL, account TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
    subject TEXT NOT NULL, created_ms BIGINT NOT NULL, expires_ms BIGINT NOT NULL);
  CREATE INDEX tokens_by_account ON tokens (account, kind);
  CREATE INDEX tokens_by_subject ON tokens (subject);
  CREATE TABLE machines (
    id TEXT PRIMARY KEY, account TEXT NOT NULL, name TEXT NOT NULL, hello TEXT NOT NULL, seen_ms BIGINT NOT NULL);
  CREATE INDEX machines_by_name ON machines (account, name);
  CREATE TABLE pairings (
    code TEXT PRIMARY KEY, machine TEXT NOT NULL, account TEXT NOT NULL, bearer_hash TEXT NOT NULL,
    request TEXT NOT NULL, digits TEXT NOT NULL, address TEXT NOT NULL, expires_ms BIGINT NOT NULL,
    is_open BIGINT NOT NULL, answer TEXT NOT NULL);
  CREATE INDEX pairings_by_machine ON pairings (machine);
  CREATE TABLE sessions (
    number {serial}, account TEXT NOT NULL, ref TEXT NOT NULL, state BIGINT NOT NULL, last_ms BIGINT NOT NULL,
    oldest_ms BIGINT NOT NULL, bytes BIGINT NOT NULL, machine TEXT NOT NULL, agent_account TEXT NOT NULL,
    launched_by TEXT NOT NULL, words TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (account, ref));
  -- Partial, or PostgreSQL, planning while the table is empty, walks it to find one session by its ref.
  CREATE INDEX sessions_in_order ON sessions (account, state, last_ms DESC) WHERE state >= 0;
  CREATE TABLE events (
    session BIGINT NOT NULL, seq BIGINT NOT NULL, arrived_ms BIGINT NOT NULL, bytes BIGINT NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (session, seq));
  CREATE TABLE words (session BIGINT NOT NULL, seq BIGINT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (session, seq));
  CREATE TABLE commands (
    number {serial}, id TEXT NOT NULL UNIQUE, account TEXT NOT NULL, machine TEXT NOT NULL, nonce TEXT NOT NULL,
    ref TEXT NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL, expires_ms BIGINT NOT NULL,
    is_final BIGINT NOT NULL, outcome TEXT NOT NULL, hidden_until_ms BIGINT NOT NULL, progress BIGINT NOT NULL,
    ack TEXT NOT NULL, UNIQUE (machine, nonce));
  CREATE INDEX commands_owed ON commands (machine, is_final);
  CREATE INDEX commands_by_session ON commands (account, ref);
  CREATE TABLE files (
    account TEXT NOT NULL, sha256 TEXT NOT NULL, size BIGINT NOT NULL, bytes {blob} NOT NULL,
    PRIMARY KEY (account, sha256));
  CREATE TABLE file_terms (
    account TEXT NOT NULL, sha256 TEXT NOT NULL, expires_ms BIGINT NOT NULL, PRIMARY KEY (account, sha256));
  CREATE TABLE targets (
    id TEXT PRIMARY KEY, account TEXT NOT NULL, kind TEXT NOT NULL, url TEXT NOT NULL, public_key TEXT NOT NULL,
    secret TEXT NOT NULL, error TEXT NOT NULL, browser TEXT NOT NULL, browser_key TEXT NOT NULL);
  CREATE INDEX targets_by_account ON targets (account);
)"});

}  // namespace

void migrate(Sql& sql) {
  sql.transaction([&] {
    sql.lock("schema");
    sql.script("CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL)");
    const std::int64_t found = sql.number("SELECT version FROM format");
    if (found < 0 || found > std::ssize(kMigrations))
      fail("the board's database was written by a newer garth (format {}); upgrade garth", found);
    for (const char* step : std::span(kMigrations).subspan(static_cast<std::size_t>(found))) {
      sql.script(fmt::format(fmt::runtime(step), fmt::arg("serial", sql.serial_key()),
                             fmt::arg("blob", sql.blob_type())));
    }
    sql.script(fmt::format("DELETE FROM format; INSERT INTO format VALUES ({})", kMigrations.size()));
  });
}

}  // namespace garth::board
