#include "board/sql.h"

#include <unordered_map>

#include "board/postgres.h"
#include "board/scrub.h"
#include "sys/clock.h"

namespace garth::board {
namespace {

class Sqlite final : public Sql {
 public:
  // Its format is in a table, as PostgreSQL's is.
  explicit Sqlite(const Path& file) : database_(file, kOwnMigrations) {
    database_.execute(
        "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32000;"
        "PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 4000");
  }

  std::vector<Row> query(const std::string& text, std::span<const Value> values) override {
    auto known = statements_.find(text);
    if (known == statements_.end()) known = statements_.emplace(text, database_.prepare(text)).first;
    store::Statement& statement = known->second.bind();
    for (const Value& value : values) std::visit([&](const auto& one) { statement.bind_more(one); }, value);
    std::vector<Row> rows;
    while (statement.step()) {
      Row& row = rows.emplace_back();
      for (int column = 0; column < statement.columns(); ++column) row.push_back(statement.text(column));
    }
    return rows;
  }

  void script(const std::string& text) override { database_.execute(text.c_str()); }
  void begin() override { script("BEGIN IMMEDIATE"); }

  // It has one writer, and one board.
  void lock(std::string_view /*name*/) override {}
  void tell_others(std::string_view /*news*/) override {}

  // Never given out again, since retention holds numbers between its transactions.
  std::string_view serial_key() const override { return "INTEGER PRIMARY KEY AUTOINCREMENT"; }
  std::string_view blob_type() const override { return "BLOB"; }

  void want_scrub() { wants_scrub_ = true; }

  // A long reader, such as a backup, prevents it, and must not hold up every commit.
  void scrub_if_due() {
    if (!wants_scrub_ || sys::now_ms() < next_scrub_ms_) return;
    try {
      wants_scrub_ = number("PRAGMA wal_checkpoint(TRUNCATE)") != 0;
    } catch (const std::exception&) {
      wants_scrub_ = true;  // The commit stands.
    }
    if (wants_scrub_) next_scrub_ms_ = sys::now_ms() + kMinuteMs;
  }

 private:
  static constexpr auto kOwnMigrations = std::to_array<const char*>({""});

  store::Database database_;
  std::unordered_map<std::string, store::Statement> statements_;
  bool wants_scrub_ = false;
  std::int64_t next_scrub_ms_ = 0;
};

}  // namespace

void scrub_after_commit(Sql& sql) {
  if (auto* sqlite = dynamic_cast<Sqlite*>(&sql)) sqlite->want_scrub();
}

void Sql::transaction(const std::function<void()>& work) {
  constexpr int kMostTries = 4;
  for (int tries = 1;; ++tries) {
    begin();
    try {
      work();
      script("COMMIT");
      break;
    } catch (const Disconnected& error) {
      throw Error(error.what());  // It may have been committed, so it must not simply be run again.
    } catch (const std::exception& error) {
      try {
        script("ROLLBACK");
      } catch (const std::exception&) {
        throw Error(error.what());
      }
      // Acks, forgetting and retention each take rows in an order of their own.
      if (dynamic_cast<const Deadlocked*>(&error) == nullptr || tries == kMostTries) throw;
    }
  }
  if (auto* sqlite = dynamic_cast<Sqlite*>(this)) sqlite->scrub_if_due();
}

bool is_postgres(std::string_view database) {
  return database.starts_with("postgresql://") || database.starts_with("postgres://");
}

std::unique_ptr<Sql> open_sql(const std::string& database) {
  if (is_postgres(database)) return open_postgres(database);
  return std::make_unique<Sqlite>(database);
}

}  // namespace garth::board
