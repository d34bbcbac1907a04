// What machines say of themselves, and whether they are there.

#include "board/hub.h"
#include "board/routes.h"
#include "control/fields.h"
#include "sys/clock.h"

namespace garth::board {
namespace {

// A poll lasts one wait, and the one before it may not have been noted.
constexpr std::int64_t kOnlineMs = 2 * kLongestWaitSeconds * 1000;

void remove(const Call& call, std::string_view machine) {
  found(call.sql.row("DELETE FROM machines WHERE id = ?1 AND account = ?2 RETURNING 1", machine,
                     call.who.account),
        "There is no such machine.");
  call.sql.rows("DELETE FROM tokens WHERE subject = ?1 AND kind = ?2", machine, token::kMachine);
  for (const char* table : {"commands", "pairings"})
    call.sql.rows(fmt::format("DELETE FROM {} WHERE machine = ?1", table), machine);
  call.announce(machine, "gone");
  call.announce(call.who.account, Hub::kMachines);
}

}  // namespace

void require_description(const json::value& body) {
  const auto is_list = [&](std::string_view key, std::size_t most, bool is_needed) {
    const auto items = net::items_at(body, key);
    return (net::member(body, key).is_array() || (!is_needed && !net::has(body, key))) &&
           items.size() <= most && std::ranges::all_of(items, &json::value::is_string);
  };
  require_form(control::is_text(net::member(body, "name"), 1, 80) &&
                   control::is_text(net::member(body, "version"), 0, 40) && is_list("harnesses", 20, true) &&
                   is_list("modes", 20, true) && is_list("folders", 50, false) &&
                   is_list("keys", 50, false) && is_list("waiting", 500, false) &&
                   is_list("key_types", 8, false) && is_list("garth_unboxed", 50, false),
               "A machine must give its name, version, harnesses and modes, and its lists must be of texts.");
  // One that the page could not show as what it is.
  require_form(
      !net::has(body, "mode") ||
          contains(std::to_array<std::string_view>({"safe", "auto", "inherit"}), net::text_at(body, "mode")),
      "The mode must be safe, auto or inherit.");
}

Response take_hello(const Call& call) {
  require_description(call.body);
  json::object hello = call.body.as_object();
  if (const json::object* offered = net::member(call.body, "start").if_object()) {
    for (const auto& entry : *offered) {
      if (!contains(net::items_at(call.body, "harnesses"), json::value(entry.key())))
        hello["start"].get_object().erase(entry.key());
    }
  }
  if (call.sql.row("UPDATE machines SET name = ?1, hello = ?2 WHERE id = ?3 AND hello != ?2 RETURNING 1",
                   call.text("name"), json::serialize(hello), call.who.subject))
    call.announce(call.who.account, Hub::kMachines);
  return {};
}

Response note_poll(const Call& call) {
  const std::int64_t now_ms = sys::now_ms();
  if (now_ms - call.sql.number("SELECT seen_ms FROM machines WHERE id = ?1", call.who.subject) > kOnlineMs)
    call.announce(call.who.account, Hub::kMachines);
  call.sql.rows("UPDATE machines SET seen_ms = ?1 WHERE id = ?2", now_ms, call.who.subject);
  return {};
}

Response leave(const Call& call) {
  remove(call, call.who.subject);
  return {};
}

Response remove_machine(const Call& call) {
  remove(call, call.tail);
  call.sql.rows("DELETE FROM tokens WHERE subject = ?1 AND kind = ?2", call.tail, token::kSink);
  return {};
}

Response list_machines(const Call& call) {
  std::string machines;
  for (const Row& row :
       call.sql.rows("SELECT id, name, seen_ms, hello FROM machines WHERE account = ?1 ORDER BY name, id",
                     call.who.account)) {
    const std::int64_t seen_ms = row.number(2);
    const json::object machine{
        {"id", row.at(0)},
        {"name", row.at(1)},
        {"online", sys::now_ms() - seen_ms <= kOnlineMs},
        {"last_seen_at", seen_ms > 0 ? json::value(sys::iso_time(seen_ms)) : json::value()}};
    machines += fmt::format(R"({}{{"hello":{},{})", machines.empty() ? "" : ",", row.at(3),
                            json::serialize(machine).substr(1));
  }
  return {.status = 200, .body = fmt::format(R"({{"machines":[{}]}})", machines)};
}

}  // namespace garth::board
