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

// `work` returns the session that it changed, if any, and the pages of every board hear of it.
using Change = std::function<std::optional<Row>(Sql&)>;

net::Task<bool> change(Pool& pool, Hub& hub, const Change& work) {
  std::string news;
  const Pool::Work telling = [&](Sql& sql) {
    const auto session = work(sql);
    news = session ? session->at(1) + " " + session->at(2) : "";
    if (session) sql.tell_others(news);
  };
  co_await pool.run(Intent::kWrite, telling);
  if (!news.empty()) hub.publish(news);
  co_return !news.empty();
}

// Measured at each step, or two boards would each drop the whole excess.
std::optional<Row> trim_account(Sql& sql, const std::string& account, std::int64_t most_bytes) {
  sql.lock("size " + account);
  const std::int64_t excess =
      sql.number("SELECT sum(bytes) FROM sessions WHERE account = ?1", account) - most_bytes;
  const auto oldest = sql.row(
      "SELECT number, account, ref FROM sessions WHERE account = ?1 AND bytes > 0 ORDER BY last_ms LIMIT 1",
      account);
  return excess > 0 && oldest && trim(sql, *oldest, INT64_MAX, excess) > 0 ? oldest : std::nullopt;
}

net::Task<> trim_commands(Pool& pool, std::int64_t most_bytes) {
  const std::function surplus = [&](Sql& sql) {
    return sql.rows(
        "SELECT number FROM (SELECT number, is_final, expires_ms, sum(length(message) + length(ack)) "
        "OVER (PARTITION BY account ORDER BY number DESC) AS held FROM commands) sized "
        "WHERE held > ?1 AND (is_final = 1 OR expires_ms < ?2)",
        most_bytes, sys::now_ms());
  };
  const auto commands = co_await read(pool, surplus);
  for (std::int64_t from = 0; from < std::ssize(commands); from += kStepRows) {
    const Pool::Work step = [&](Sql& sql) {
      for (std::int64_t at = from; at < std::min(from + kStepRows, std::ssize(commands)); ++at)
        sql.rows("DELETE FROM commands WHERE number = ?1", commands[at].number(0));
    };
    co_await pool.run(Intent::kWrite, step);
  }
}

}  // namespace

net::Task<> apply_retention(Pool& pool, Hub& hub, const Settings& settings) {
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
    const Change end = [&](Sql& sql) {
      sql.lock(session.at(1) + session.at(2));
      sql.rows("UPDATE sessions SET state = ?1 WHERE number = ?2 AND last_ms = ?3",
               static_cast<std::int64_t>(State::kDone), session.number(0), session.number(3));
      return session;
    };
    co_await change(pool, hub, end);
  }

  const std::function aged = [&](Sql& sql) {
    return sql.rows("SELECT number, account, ref FROM sessions WHERE oldest_ms < ?1", oldest_ms);
  };
  const auto sessions = co_await read(pool, aged);
  for (const Row& session : sessions) {
    const Change step = [&](Sql& sql) {
      return trim(sql, session, oldest_ms, INT64_MAX) > 0 ? std::optional(session) : std::nullopt;
    };
    for (bool has_more = true; has_more;) has_more = co_await change(pool, hub, step);
  }

  const std::function sizes = [](Sql& sql) {
    return sql.rows("SELECT account, sum(bytes) FROM sessions GROUP BY account");
  };
  const auto accounts = co_await read(pool, sizes);
  for (const Row& account : accounts) {
    bool is_over = account.number(1) > settings.keep_bytes;
    const Change step = [&](Sql& sql) { return trim_account(sql, account.at(0), settings.keep_bytes); };
    while (is_over) is_over = co_await change(pool, hub, step);
  }
  co_await trim_commands(pool, settings.keep_bytes);
}

}  // namespace garth::board
