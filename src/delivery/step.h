#pragma once

// The one way that rows leave the store: in order, in batches, at least once.

#include <functional>

#include "delivery/cursor.h"
#include "sys/clock.h"
#include "sys/error.h"

namespace garth::delivery {

constexpr std::int64_t kMostRefusals = 5;

// The receiver is away or busy. That is no fault of the batch, which is never skipped for it.
class Outage : public Error {
 public:
  using Error::Error;
};

struct Batch {
  std::int64_t last = 0;  // The last row that was looked at, wanted or not.
  std::int64_t count = 0;
  std::int64_t overtaken = 0;
  std::function<void()> send;  // Throws on failure. Null: nothing was wanted.
};

// From the rows after the first number, up to the second.
using NextBatch = std::function<Batch(std::int64_t, std::int64_t)>;

enum class Progress : std::uint8_t { kMoved, kCaughtUp, kWaiting };

// The parts of a step, for a sender that does not block.
bool is_due(const Cursor& cursor, std::int64_t now_ms);
void move_past(Cursor& cursor, const Batch& batch);
void try_later(Cursor& cursor, const Batch& batch, std::int64_t time_ms);

constexpr std::int64_t kLongestWaitMs = kHourMs;

// Tries one batch, unless it is too early for that. The caller stores the cursor.
Progress step(Cursor& cursor, const NextBatch& next_batch, const std::function<std::int64_t()>& now_ms);

}  // namespace garth::delivery
