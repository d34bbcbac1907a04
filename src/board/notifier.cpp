#include "board/notifier.h"

#include "board/routes.h"
#include "net/encoding.h"
#include "sys/unicode.h"

namespace garth::board {

void Notifier::notify(Alert alert) {
  if ((alert.session.empty() || for_session_.allows(alert.account + alert.session)) &&
      for_account_.allows(alert.account))
    net::spawn(executor_, send_to_all(std::move(alert)));
}

net::Task<> Notifier::send_to_all(Alert alert) {
  std::vector<Row> targets;
  bool is_owners = false;
  const Pool::Work read = [&](Sql& sql) {
    targets = sql.rows("SELECT id, kind, url, public_key, secret, error FROM targets WHERE account = ?1",
                       alert.account);
    is_owners = is_owner(sql, alert.account);
  };
  try {
    co_await pool_.run(Intent::kRead, read);
  } catch (const std::exception&) {
    ++failed_;
  }
  // A guest must not aim the board at its own network.
  for (Row& target : targets) net::spawn(executor_, send(std::move(target), alert, is_owners));
}

gateway::WebRequest Notifier::request_for(const Row& target, const Alert& alert) const {
  const std::string link =
      settings_.origin + (alert.session.empty() ? "/" : "/#/session/" + net::percent_encoded(alert.session));
  const std::string title = cut_end(inert(alert.title), 100);
  const std::string body = cut_end(inert(alert.body), 200);
  if (target.at(1) == "push") {
    const PushSubscription subscription{.url = target.at(2),
                                        .public_key = net::from_base64url(target.at(3)).value_or(""),
                                        .secret = net::from_base64url(target.at(4)).value_or("")};
    return push_.request_for(subscription,
                             json::serialize(json::object{
                                 {"title", title}, {"body", body}, {"url", link}, {"tag", alert.session}}));
  }
  // As ntfy takes it. An agent's words stay out of the headers.
  return {.method = "POST",
          .url = target.at(2),
          .fields = {{"Content-Type", "text/plain; charset=utf-8"}, {"Title", "garth"}, {"Click", link}},
          .body = fmt::format("{}: {}", title, body)};
}

net::Task<> Notifier::send(Row target, Alert alert, bool may_be_private) {
  constexpr int kTries = 3;
  int status = 0;
  for (int count = 0; count < kTries && (status == 0 || status == 429 || status >= 500); ++count) {
    co_await net::pause(executor_, std::chrono::seconds(2 * count * count));
    std::string error;
    try {
      gateway::WebRequest request = request_for(target, alert);
      request.may_be_private = may_be_private;
      request.most_bytes = 65'536;
      auto asking = client_.ask(std::move(request));
      const net::Reply answer = co_await std::move(asking);
      status = answer.head.status;
      if (status / 100 != 2) error = fmt::format("It answered {}.", status);
    } catch (const std::exception& failure) {
      // The cause would tell a guest which names the board's own network has.
      error = may_be_private ? inert(failure.what())
                             : "It can't be reached. It needs a public address and a valid certificate.";
    }
    if (std::exchange(target.at(5), error) != error) co_await note(target, status);
  }
  ++(status / 100 == 2 ? sent_ : failed_);
}

net::Task<> Notifier::note(const Row& target, int status) {
  const Pool::Work write = [&](Sql& sql) {
    if (target.at(1) == "push" && (status == 404 || status == 410))
      sql.rows("DELETE FROM targets WHERE id = ?1", target.at(0));
    sql.rows("UPDATE targets SET error = ?1 WHERE id = ?2", target.at(5), target.at(0));
  };
  try {
    co_await pool_.run(Intent::kWrite, write);
  } catch (const std::exception&) {
    co_return;  // The next one notes it.
  }
}

}  // namespace garth::board
