#include "board/board.h"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "board/postgres.h"
#include "board/retention.h"
#include "board/router.h"
#include "board/routes.h"
#include "sys/process.h"
#include "sys/signals.h"

namespace garth::board {
namespace {

// The first board to ask sets it.
std::string setting(Sql& sql, std::string_view name, std::string_view unless_set) {
  sql.rows("INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO NOTHING", name, unless_set);
  return sql.rows("SELECT value FROM settings WHERE name = ?1", name).at(0).at(0);
}

void note_origin(Sql& sql, const Plan& plan) {
  const std::string earlier = setting(sql, "origin", plan.settings.origin);
  sql.rows("UPDATE settings SET value = ?1 WHERE name = 'origin'", plan.settings.origin);
  if (config::WebUrl::parse(earlier).value().server.host.text() == plan.settings.rp_id ||
      sql.number("SELECT count(*) FROM keys") == 0)
    return;
  plan.log(
      fmt::format("this board was {}, and passkeys made there don't work under its new name. For each "
                  "person, run: garth board invite NAME. Then connect their machines again",
                  earlier));
}

net::Task<> keep_within_limits(net::Executor executor, Pool& pool, Hub& hub, const Plan& plan) {
  while (true) {
    try {
      co_await apply_retention(pool, hub, plan.settings);
    } catch (const std::exception& error) {
      plan.log(error.what());
    }
    co_await net::pause(executor, std::chrono::minutes(1));
  }
}

}  // namespace

void serve(Plan plan) {
  sys::ignore_signal(SIGPIPE);
  sys::raise_descriptor_limit();
  const sys::Fd lock = is_postgres(plan.database) ? sys::Fd() : sys::try_lock(plan.database + ".lock");
  if (!lock && !is_postgres(plan.database))
    fail(
        "another board is using {}; end it, or give boards that share their work a PostgreSQL with "
        "--database",
        inert(plan.database));
  auto sql = open_sql(plan.database);
  migrate(*sql);

  net::Loop loop(1);
  std::optional<Router> router;
  const Server server(loop.get_executor(), plan.server,
                      [&](Exchange& exchange) { return router.value().serve(exchange); });
  Settings& settings = plan.settings;
  const bool is_behind_proxy = !settings.origin.empty() && plan.server.certificate.empty();
  if (settings.origin.empty())
    settings.origin =
        config::WebUrl::parse(fmt::format("http://localhost:{}", server.port())).value().origin();
  settings.rp_id = config::WebUrl::parse(settings.origin).value().server.host.text();
  note_origin(*sql, plan);
  PushSender push(setting(*sql, "push_key", PushSender::new_key_pem()), settings.origin);
  settings.push_key = push.public_key();
  const std::string link =
      sql->number("SELECT count(*) FROM accounts") == 0 ? invitation_link(*sql, settings.origin, "") : "";
  sql.reset();

  std::optional<Pool> threads;
  Hub hub;
  // From here there are threads, so nothing outside this may be destroyed.
  try {
    Pool& pool = threads.emplace(loop.get_executor(), plan.database);
    Notifier notifier(loop.get_executor(), pool, settings, std::move(push), plan.web);
    router.emplace(loop.get_executor(), Router::Setup{.settings = settings,
                                                      .pool = pool,
                                                      .hub = hub,
                                                      .notifier = notifier,
                                                      .is_behind_proxy = is_behind_proxy,
                                                      .connections = [&] { return server.connections(); },
                                                      .log = plan.log});
    const auto hear = [&](std::string news) {
      net::asio::post(loop, [&hub, news = std::move(news)] { hub.publish(news); });
    };
    if (is_postgres(plan.database)) std::thread([&] { listen_to_others(plan.database, hear); }).detach();
    net::spawn(loop.get_executor(), keep_within_limits(loop.get_executor(), pool, hub, plan));
    plan.on_ready(settings.origin, link);
    loop.run();
  } catch (const std::exception& error) {
    plan.log(error.what());
  }
  ::_exit(kFailureStatus);
}

std::string invite_from_outside(const std::string& database, const std::string& name) {
  const auto sql = open_sql(database);
  migrate(*sql);
  const auto origin = sql->row("SELECT value FROM settings WHERE name = 'origin'");
  if (!origin) fail("no board has used that database; run: garth board serve");
  std::string account;
  std::string names;
  for (const Row& row : sql->rows("SELECT id, name FROM accounts ORDER BY name")) {
    if (row.at(1) == name) account = row.at(0);
    names += (names.empty() ? "" : ", ") + inert(row.at(1));
  }
  if (!name.empty() && account.empty())
    fail("nobody there is named \"{}\"; there are: {}", inert(name), names);
  return invitation_link(*sql, origin->at(0), account);
}

}  // namespace garth::board
