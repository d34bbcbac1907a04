// Where an account's notifications go.

#include "board/routes.h"
#include "board/web_push.h"
#include "net/digest.h"
#include "net/encoding.h"

namespace garth::board {

Response list_targets(const Call& call) {
  json::object list;
  json::array& targets = list["targets"].emplace_array();
  // The rest of a URL is its secret.
  for (const Row& row : call.sql.rows(
           "SELECT id, kind, url, error FROM targets WHERE account = ?1 ORDER BY id", call.who.account)) {
    targets.push_back({{"id", row.at(0)},
                       {"kind", row.at(1)},
                       {"host", config::WebUrl::parse(row.at(2)).value().server.short_text()},
                       {"error", row.at(3).empty() ? json::value() : json::value(row.at(3))}});
  }
  return reply(200, list);
}

Response add_target(const Call& call) {
  constexpr std::int64_t kMost = 20;
  const std::string_view kind = call.text("kind");
  const auto url = config::WebUrl::parse(trimmed(call.text("url")));
  require_form(kind == "push" || kind == "webhook", "A target is a push subscription or a webhook.");
  if (!url || call.text("url").size() > 2048)
    throw Refusal(400, "malformed", "Give an https URL with no login in it.");
  require(!url->is_local() || is_owner(call.sql, call.who.account), 403, "not_owner",
          "Only the board's owner can notify its own machine.");
  const PushSubscription subscription{.public_key = net::from_base64url(call.text("p256dh")).value_or(""),
                                      .secret = net::from_base64url(call.text("auth")).value_or("")};
  require_form(kind != "push" || subscription.is_usable(), "The browser gave keys that can't be used.");
  call.sql.rows("DELETE FROM targets WHERE account = ?1 AND url = ?2", call.who.account, url->text());
  require(call.sql.number("SELECT count(*) FROM targets WHERE account = ?1", call.who.account) < kMost, 400,
          "limit", "An account has at most 20 of these; remove one.");
  const std::string id = "n_" + net::random_hex(8);
  call.sql.rows("INSERT INTO targets VALUES (?1, ?2, ?3, ?4, ?5, ?6, '', ?7, ?8)", id, call.who.account, kind,
                url->text(), net::to_base64url(subscription.public_key),
                net::to_base64url(subscription.secret), call.who.id, call.who.subject);
  return reply(201, json::object{{"id", id}});
}

Response remove_target(const Call& call) {
  found(call.sql.row("DELETE FROM targets WHERE id = ?1 AND account = ?2 RETURNING 1", call.tail,
                     call.who.account),
        "There is no such target.");
  return {};
}

Response test_targets(const Call& call) {
  call.after.alerts.push_back(
      {.account = call.who.account, .title = "garth", .body = "Notifications reach you here."});
  return reply(202, json::object());
}

}  // namespace garth::board
