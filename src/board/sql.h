#pragma once

// What the board needs of a database, which SQLite and PostgreSQL both give.

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "store/database.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::board {

using Value = std::variant<std::int64_t, std::string_view, store::Blob>;

struct Row : std::vector<std::string> {
  std::int64_t number(std::size_t column) const { return parse_number<std::int64_t>(at(column)).value_or(0); }
};

// The server has gone. If no transaction was begun, the work can be tried again.
class Disconnected : public Error {
 public:
  using Error::Error;
};

// One connection, for one thread. Parameters are written ?1, ?2 and so on.
class Sql {
 public:
  Sql() = default;
  Sql(const Sql&) = delete;
  Sql& operator=(const Sql&) = delete;
  virtual ~Sql() = default;

  virtual std::vector<Row> query(const std::string& text, std::span<const Value> values) = 0;
  virtual void script(const std::string& text) = 0;
  virtual void begin() = 0;

  // Until the transaction ends, no other that asks for this name goes on. Take several in sorted order.
  virtual void lock(std::string_view name) = 0;

  // Other boards hear it once the transaction has committed.
  virtual void tell_others(std::string_view news) = 0;

  // For the schema.
  virtual std::string_view serial_key() const = 0;
  virtual std::string_view blob_type() const = 0;

  template <class... Values>
  std::vector<Row> rows(const std::string& text, const Values&... values) {
    return query(text, std::array<Value, sizeof...(Values)>{Value(values)...});
  }

  template <class... Values>
  std::optional<Row> row(const std::string& text, const Values&... values) {
    auto all = rows(text, values...);
    return all.empty() ? std::nullopt : std::optional(std::move(all.front()));
  }

  // Of the first row. 0 if there is none.
  template <class... Values>
  std::int64_t number(const std::string& text, const Values&... values) {
    const auto first = row(text, values...);
    return first ? first->number(0) : 0;
  }

  void transaction(const std::function<void()>& work);
};

bool is_postgres(std::string_view database);

// `database` is a PostgreSQL URL, or else the path of an SQLite file.
std::unique_ptr<Sql> open_sql(const std::string& database);

// Creates or upgrades the tables. Throws for those of a newer garth.
void migrate(Sql& sql);

}  // namespace garth::board
