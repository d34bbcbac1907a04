#pragma once

// Bounds a table whose rows have a rising `id` and a `time_ms`.

#include <cstdint>
#include <map>

#include "store/database.h"

namespace garth::store {

// Sizes are tallied for spans of this many rows, so that no scan is needed to bound them.
constexpr std::int64_t kSpanRows = 1024;

constexpr std::int64_t span_of(std::int64_t id) {
  return id / kSpanRows * kSpanRows;
}

struct Retention {
  std::int64_t days = 30;
  std::int64_t bytes = std::int64_t{256} << 20;
};

// For each span, the bytes that were added to it.
using Growth = std::map<std::int64_t, std::int64_t>;

// 0 for an empty table.
std::int64_t first_id(Database& database, std::string_view table);
std::int64_t last_id(Database& database, std::string_view table);

void tally(Database& database, std::string_view table, const Growth& growth);

// Drops the oldest rows beyond `kept`, but never the last, so that no id is used twice. True if any went.
bool keep_within(Database& database, std::string_view table, const Growth& growth, const Retention& kept);

}  // namespace garth::store
