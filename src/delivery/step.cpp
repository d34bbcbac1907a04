#include "delivery/step.h"

#include <array>

namespace garth::delivery {
namespace {

constexpr auto kBackoffMs = std::to_array<std::int64_t>({2'000, 8'000, 30'000, 120'000, 300'000});

// False if it is to be tried again.
bool try_to_send(Cursor& cursor, const Batch& batch) {
  try {
    if (batch.send) batch.send();
    cursor.delivered += batch.count;
    return true;
  } catch (const Outage& outage) {
    cursor.error = outage.what();
  } catch (const std::exception& refusal) {
    cursor.error = refusal.what();
    ++cursor.refusals;
  }
  if (cursor.refusals < kMostRefusals) return false;
  cursor.skipped += batch.count;
  return true;
}

}  // namespace

bool is_due(const Cursor& cursor, std::int64_t now_ms) {
  // A wait longer than any of ours means that the clock was set back.
  return cursor.next_try_ms <= now_ms || cursor.next_try_ms > now_ms + kLongestWaitMs;
}

void move_past(Cursor& cursor, const Batch& batch) {
  cursor.position = batch.last;
  cursor.overtaken += batch.overtaken;
  cursor.tries = cursor.refusals = cursor.next_try_ms = 0;
}

void try_later(Cursor& cursor, const Batch& batch, std::int64_t time_ms) {
  ++cursor.tries;
  cursor.batch_end = batch.last;
  cursor.next_try_ms = time_ms;
}

Progress step(Cursor& cursor, const NextBatch& next_batch, const std::function<std::int64_t()>& now_ms) {
  if (!is_due(cursor, now_ms())) return Progress::kWaiting;
  const Batch batch = next_batch(cursor.position, cursor.tries > 0 ? cursor.batch_end : INT64_MAX);
  if (batch.last <= cursor.position) return Progress::kCaughtUp;
  if (try_to_send(cursor, batch)) {
    move_past(cursor, batch);
  } else {
    try_later(cursor, batch, now_ms() + kBackoffMs.at(std::min(cursor.tries, std::ssize(kBackoffMs) - 1)));
  }
  return Progress::kMoved;
}

}  // namespace garth::delivery
