#include "board/sql.h"

#include <unordered_map>

#include "board/postgres.h"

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

 private:
  static constexpr auto kOwnMigrations = std::to_array<const char*>({""});

  store::Database database_;
  std::unordered_map<std::string, store::Statement> statements_;
};

}  // namespace

void Sql::transaction(const std::function<void()>& work) {
  begin();
  try {
    work();
    script("COMMIT");
  } catch (const std::exception& error) {
    const bool is_lost = dynamic_cast<const Disconnected*>(&error) != nullptr;
    // It may have been committed, so it must not simply be run again.
    if (is_lost) throw Error(error.what());
    try {
      script("ROLLBACK");
    } catch (const std::exception&) {
      throw Error(error.what());
    }
    throw;
  }
}

bool is_postgres(std::string_view database) {
  return database.starts_with("postgresql://") || database.starts_with("postgres://");
}

std::unique_ptr<Sql> open_sql(const std::string& database) {
  if (is_postgres(database)) return open_postgres(database);
  return std::make_unique<Sqlite>(database);
}

}  // namespace garth::board
