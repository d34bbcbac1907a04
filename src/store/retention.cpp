#include "store/retention.h"

#include <fmt/format.h>

#include "sys/clock.h"

namespace garth::store {
namespace {

std::int64_t first_that_fits(Database& database, std::string_view table, std::int64_t most_bytes) {
  Statement span =
      database.prepare("SELECT first_id, bytes FROM spans WHERE name = ? ORDER BY first_id DESC");
  std::int64_t bytes = 0;
  std::int64_t newer_span = 0;
  for (span.bind(table); span.step(); newer_span = span.integer(0)) {
    bytes += span.integer(1);
    if (bytes > most_bytes && newer_span > 0) return newer_span;
  }
  return 0;
}

std::int64_t first_since(Database& database, std::string_view table, std::int64_t time_ms) {
  Statement query = database.prepare(fmt::format("SELECT id FROM {} WHERE time_ms >= ? ORDER BY id", table));
  return query.bind(time_ms).step() ? query.integer(0) : last_id(database, table);
}

std::int64_t extreme_id(Database& database, std::string_view table, std::string_view function) {
  Statement query = database.prepare(fmt::format("SELECT {}(id) FROM {}", function, table));
  query.step();
  return query.integer(0);
}

}  // namespace

std::int64_t first_id(Database& database, std::string_view table) {
  return extreme_id(database, table, "min");
}

std::int64_t last_id(Database& database, std::string_view table) {
  return extreme_id(database, table, "max");
}

void tally(Database& database, std::string_view table, const Growth& growth) {
  Statement add =
      database.prepare("INSERT INTO spans VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET bytes = bytes + ?3");
  for (const auto& [span, bytes] : growth) add.bind(table, span, bytes).step();
}

bool keep_within(Database& database, std::string_view table, const Growth& growth, const Retention& kept) {
  tally(database, table, growth);
  const std::int64_t first_kept =
      std::max(first_that_fits(database, table, kept.bytes),
               first_since(database, table, sys::now_ms() - (kept.days * kDayMs)));
  if (first_kept <= first_id(database, table)) return false;
  database.prepare(fmt::format("DELETE FROM {} WHERE id < ?", table)).bind(first_kept).step();
  database.prepare("DELETE FROM spans WHERE name = ? AND first_id < ?")
      .bind(table, span_of(first_kept))
      .step();
  return true;
}

}  // namespace garth::store
