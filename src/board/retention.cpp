#include "board/retention.h"

#include "board/summary.h"
#include "sys/clock.h"

namespace garth::board {
namespace {

constexpr std::int64_t kStepRows = 500;

// A session of which nothing more is heard has ended, by the board's own reading.
constexpr std::int64_t kLongestWorkMs = 6 * kHourMs;
constexpr std::int64_t kLongestNeedMs = 3 * kDayMs;

void drop_the_expired(Sql& sql, std::int64_t now_ms, std::int64_t oldest_ms) {
  sql.lock("retention");
  sql.rows("DELETE FROM tokens WHERE expires_ms < ?1", now_ms);
  sql.rows("DELETE FROM pairings WHERE expires_ms < ?1", now_ms - kHourMs);
  sql.rows("DELETE FROM commands WHERE expires_ms < ?1", oldest_ms);
  for (const Row& file :
       sql.rows("DELETE FROM file_terms WHERE expires_ms < ?1 RETURNING account, sha256", now_ms))
    sql.rows("DELETE FROM files WHERE account = ?1 AND sha256 = ?2", file.at(0), file.at(1));
}

// Drops up to a step of its oldest events from before that time, and at most about so many bytes. Returns the
// bytes.
std::int64_t trim(Sql& sql, const Row& session, std::int64_t before_ms, std::int64_t most_bytes) {
  const std::int64_t number = session.number(0);
  sql.lock(session.at(1) + session.at(2));
  std::int64_t bytes = 0;
  for (const Row& event :
       sql.rows("SELECT seq, bytes FROM events WHERE session = ?1 AND arrived_ms < ?2 ORDER BY seq LIMIT ?3",
                number, before_ms, kStepRows)) {
    if (bytes >= most_bytes) break;
    for (const char* table : {"events", "words"})
      sql.rows(fmt::format("DELETE FROM {} WHERE session = ?1 AND seq = ?2", table), number, event.number(0));
    bytes += event.number(1);
  }
  if (const std::int64_t oldest_ms =
          sql.number("SELECT min(arrived_ms) FROM events WHERE session = ?1", number);
      oldest_ms > 0) {
    sql.rows("UPDATE sessions SET bytes = bytes - ?1, oldest_ms = ?2 WHERE number = ?3", bytes, oldest_ms,
             number);
  } else {
    sql.rows("DELETE FROM sessions WHERE number = ?1", number);
  }
  return bytes;
}

net::Task<std::vector<Row>> read(Pool& pool, std::function<std::vector<Row>(Sql&)> query) {
  std::vector<Row> rows;
  const Pool::Work work = [&](Sql& sql) { rows = query(sql); };
  co_await pool.run(Intent::kRead, work);
  co_return rows;
}

// Measured at each step, or two boards would each drop the whole excess.
bool trim_account(Sql& sql, const std::string& account, std::int64_t most_bytes) {
  sql.lock("size " + account);
  const std::int64_t excess =
      sql.number("SELECT sum(bytes) FROM sessions WHERE account = ?1", account) - most_bytes;
  const auto oldest = sql.row(
      "SELECT number, account, ref FROM sessions WHERE account = ?1 AND bytes > 0 ORDER BY last_ms LIMIT 1",
      account);
  return excess > 0 && oldest && trim(sql, *oldest, INT64_MAX, excess) > 0;
}

}  // namespace

net::Task<> apply_retention(Pool& pool, const Settings& settings) {
  const std::int64_t now_ms = sys::now_ms();
  const std::int64_t oldest_ms = now_ms - (settings.keep_days * kDayMs);
  const Pool::Work expire = [&](Sql& sql) { drop_the_expired(sql, now_ms, oldest_ms); };
  co_await pool.run(Intent::kWrite, expire);

  const std::function silent = [&](Sql& sql) {
    return sql.rows(
        "SELECT number, account, ref, last_ms FROM sessions WHERE (state = ?1 AND last_ms < ?2) OR (state = "
        "?3 AND last_ms < ?4)",
        static_cast<std::int64_t>(State::kWorking), now_ms - kLongestWorkMs,
        static_cast<std::int64_t>(State::kNeedsYou), now_ms - kLongestNeedMs);
  };
  const auto abandoned = co_await read(pool, silent);
  for (const Row& session : abandoned) {
    const Pool::Work end = [&](Sql& sql) {
      sql.lock(session.at(1) + session.at(2));
      sql.rows("UPDATE sessions SET state = ?1 WHERE number = ?2 AND last_ms = ?3",
               static_cast<std::int64_t>(State::kDone), session.number(0), session.number(3));
    };
    co_await pool.run(Intent::kWrite, end);
  }

  const std::function aged = [&](Sql& sql) {
    return sql.rows("SELECT number, account, ref FROM sessions WHERE oldest_ms < ?1", oldest_ms);
  };
  const auto sessions = co_await read(pool, aged);
  for (const Row& session : sessions) {
    std::int64_t freed = 1;
    const Pool::Work step = [&](Sql& sql) { freed = trim(sql, session, oldest_ms, INT64_MAX); };
    while (freed > 0) co_await pool.run(Intent::kWrite, step);
  }

  const std::function sizes = [](Sql& sql) {
    return sql.rows("SELECT account, sum(bytes) FROM sessions GROUP BY account");
  };
  const auto accounts = co_await read(pool, sizes);
  for (const Row& account : accounts) {
    bool is_over = account.number(1) > settings.keep_bytes;
    const Pool::Work step = [&](Sql& sql) {
      is_over = trim_account(sql, account.at(0), settings.keep_bytes);
    };
    while (is_over) co_await pool.run(Intent::kWrite, step);
  }
}

}  // namespace garth::board
