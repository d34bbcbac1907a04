#pragma once

// The machine's one store of sessions, of their events, and of what sinks and receivers need.

#include <functional>
#include <optional>

#include "sessions/session.h"
#include "spool/spool.h"
#include "store/database.h"
#include "store/retention.h"

namespace garth::sessions {

class Store {
 public:
  explicit Store(const spool::Spool& spool);

  store::Database& database() { return database_; }

  // On the disk when the outermost returns.
  void transaction(const std::function<void()>& work);

  // Null when it is not set.
  json::value setting(std::string_view name);
  void set(std::string_view name, const json::value& value);

  // As the person named it, or else the host's.
  std::string machine_name();

  std::optional<Session> find(const Reference& reference);
  std::optional<Session> find_by_own_id(std::string_view box, const Reference& own);
  void save(const Session& session);
  void remove(const Reference& reference);
  void for_each_session(const std::function<void(Session)>& take, std::int64_t since_ms = 0);

  // Those with a turn or an attention open.
  std::vector<Session> unfinished();

  // With a sink's name, only that one gets it.
  void add_event(const Reference& session, const json::value& event, std::string_view only_for = {});

  // Until `take` returns false. With no sink's name, all of them.
  void read_events(std::int64_t after, std::int64_t up_to, std::string_view sink,
                   const std::function<bool(std::int64_t id, const json::value& event)>& take);
  std::int64_t last_event();
  void erase_events(const Reference& session);

  // Drops old events and sessions. More is kept while a sink has yet to get it.
  void prune();
  std::int64_t last_dropped_event();

 private:
  store::Database database_;
  store::Growth growth_;
  bool is_in_transaction_ = false;
};

}  // namespace garth::sessions
