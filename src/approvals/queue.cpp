#include "approvals/queue.h"

#include "sys/clock.h"

namespace garth::approvals {
namespace {

Item item_at(const store::Statement& row) {
  return {.id = row.integer(0),
          .time_ms = row.integer(1),
          .kind = row.text(2),
          .subject = row.text(3),
          .detail = row.text(4),
          .is_waiting = row.text(5) == "waiting"};
}

}  // namespace

bool Queue::add(std::string_view kind, std::string_view subject, std::string_view detail) {
  store::Statement same = database_.prepare(
      "SELECT 1 FROM approvals WHERE state = 'waiting' AND kind = ? AND subject = ? AND detail = ?");
  if (same.bind(kind, subject, store::Blob{detail}).step()) return true;
  if (count_waiting() >= kMostWaiting) return false;
  insert(kind, subject, detail);
  return true;
}

std::int64_t Queue::keep(std::string_view kind, std::string_view subject, std::string_view detail) {
  database_
      .prepare("DELETE FROM approvals WHERE state = 'denied' AND kind = ? AND subject = ? AND detail = ?")
      .bind(kind, subject, store::Blob{detail})
      .step();
  const std::int64_t id = insert(kind, subject, detail);
  settle(id, Decision::kDenied);
  return id;
}

std::int64_t Queue::insert(std::string_view kind, std::string_view subject, std::string_view detail) {
  database_
      .prepare("INSERT INTO approvals (time_ms, kind, subject, detail, state) VALUES (?, ?, ?, ?, 'waiting')")
      .bind(sys::now_ms(), kind, subject, store::Blob{detail})
      .step();
  store::Statement query = database_.prepare("SELECT last_insert_rowid()");
  query.step();
  return query.integer(0);
}

std::vector<Item> Queue::waiting(std::string_view kind) {
  store::Statement query = database_.prepare(
      "SELECT id, time_ms, kind, subject, detail, state FROM approvals "
      "WHERE state = 'waiting' AND (?1 = '' OR kind = ?1) ORDER BY id");
  std::vector<Item> items;
  for (query.bind(kind); query.step();) items.push_back(item_at(query));
  return items;
}

std::optional<Item> Queue::next_waiting(std::int64_t after_id) {
  store::Statement query =
      database_.prepare("SELECT min(id) FROM approvals WHERE state = 'waiting' AND id > ?");
  query.bind(after_id).step();
  return find(query.integer(0));
}

std::set<std::string> Queue::waiting_subjects(std::string_view kind) {
  store::Statement query =
      database_.prepare("SELECT subject FROM approvals WHERE state = 'waiting' AND kind = ?");
  std::set<std::string> subjects;
  for (query.bind(kind); query.step();) subjects.insert(query.text(0));
  return subjects;
}

std::int64_t Queue::count_waiting() {
  store::Statement query = database_.prepare("SELECT count(*) FROM approvals WHERE state = 'waiting'");
  query.step();
  return query.integer(0);
}

std::optional<Item> Queue::find(std::int64_t id) {
  store::Statement query =
      database_.prepare("SELECT id, time_ms, kind, subject, detail, state FROM approvals WHERE id = ?");
  if (!query.bind(id).step()) return std::nullopt;
  return item_at(query);
}

void Queue::replace_detail(std::int64_t id, std::string_view detail) {
  database_.prepare("UPDATE approvals SET detail = ? WHERE id = ?").bind(store::Blob{detail}, id).step();
}

void Queue::settle(std::int64_t id, Decision decision) {
  if (decision == Decision::kDenied) {
    database_.prepare("UPDATE approvals SET state = 'denied', time_ms = ? WHERE id = ?")
        .bind(sys::now_ms(), id)
        .step();
  } else {
    database_.prepare("DELETE FROM approvals WHERE id = ?").bind(id).step();
  }
  database_.prepare("DELETE FROM approvals WHERE state = 'denied' AND time_ms < ?")
      .bind(sys::now_ms() - (kDaysKept * kDayMs))
      .step();
}

}  // namespace garth::approvals
