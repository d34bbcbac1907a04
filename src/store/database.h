#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "sys/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace garth::store {

// Bytes that need not be text.
struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  explicit Statement(sqlite3_stmt* statement);

  // Starts again with these parameters. Text is not copied: it must outlive the steps.
  template <class... Values>
  Statement& bind(const Values&... values) {
    reset();
    bound_ = 0;
    bind_more(values...);
    return *this;
  }

  template <class... Values>
  void bind_more(const Values&... values) {
    (bind_one(++bound_, values), ...);
  }

  // True while there is a row.
  bool step();

  std::int64_t integer(int column) const;
  std::string text(int column) const;
  int columns() const;

 private:
  void reset();
  void bind_one(int index, std::int64_t value);
  void bind_one(int index, std::string_view value);
  void bind_one(int index, Blob value);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
};

// Entry N takes a store from format N to N + 1. A released entry never changes.
using Migrations = std::span<const char* const>;

// An SQLite store, created and migrated on opening. One thread at a time.
class Database {
 public:
  explicit Database(const Path& file);  // A project's.
  Database(const Path& file, Migrations migrations);

  // Another program's, to read only.
  static Database foreign(const Path& file);

  Statement prepare(std::string_view sql);
  void execute(const char* sql);

  // Whether its file has been renamed or removed.
  bool has_moved();

  // A commit then survives any crash of ours, and does not wait for the disk.
  void spare_the_disk();

  // Inserts or replaces. Much of the cost is for a statement, whatever its number of rows.
  template <class Row, class Bind>
  void insert_all(std::string_view table, int columns, std::span<const Row> rows, Bind bind) {
    for (const std::size_t count : {32, 1}) {
      if (rows.size() < count) continue;
      for (Statement insert = prepare_insert(table, columns, count); rows.size() >= count;
           rows = rows.subspan(count)) {
        insert.bind();
        for (const Row& row : rows.first(count)) bind(insert, row);
        insert.step();
      }
    }
  }

  template <class Work>
  void transaction(Work work) {
    execute("BEGIN IMMEDIATE");
    try {
      work();
      execute("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

 private:
  Database(const Path& file, int flags);

  Statement prepare_insert(std::string_view table, int columns, std::size_t rows);
  std::int64_t version();
  void use_write_ahead_log();
  void migrate(const Path& file, Migrations migrations);
  void roll_back() noexcept;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace garth::store
