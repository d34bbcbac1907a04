// `garth sink`.

#include <algorithm>
#include <iostream>

#include "cli/output.h"
#include "cli/sessions.h"
#include "credentials/secret.h"
#include "daemon/client.h"
#include "delivery/cursor.h"
#include "sessions/backfill.h"
#include "sessions/sink_file.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/terminal.h"
#include "sys/text.h"

namespace garth::cli {
namespace {

using sessions::Sink;

constexpr std::int64_t kBackfillMs = 30 * kDayMs;

Sink file_sink(const Site& site, std::string_view path) {
  if (path.starts_with("///")) path.remove_prefix(2);
  const Path named = site.directory / site.folders.expand(path);
  // One project's box must not learn what the others do.
  if (!box::Reach(site.folders.state, {}, {}).is_trusted(named))
    fail("a box can read {}; name a file outside every checkout", inert(named.native()));
  const Path file = sys::resolve(named).real;
  if (!sys::is_directory(file.parent_path()) || sys::is_directory(file))
    fail("{} can't be a file; name one in a folder that exists", inert(file.native()));
  sessions::append_lines(file, {});
  return {.file = file};
}

Sink web_sink(const SessionStore& opened, const std::string& address) {
  const config::WebUrl url = sessions::Discovery::parse_address(address);
  const net::Reply reply = opened.ask(sessions::Discovery::request_for(url.origin()));
  if (url.target != "/" && reply.head.status < 500 && !net::has(net::parse_json(reply.body), "protocol")) {
    say("{} is no sessionpipe receiver, so batches are posted to that URL as to a webhook", url.origin());
    return {.url = url.text()};
  }
  Sink sink;
  sink.adopt(sessions::Discovery::from(url.origin(), reply));
  return sink;
}

Sink sink_named(SessionStore& opened, const std::string& word) {
  for (Sink& sink : sessions::read_sinks(opened.store)) {
    if (sink.name == word || sink.target() == word) return std::move(sink);
  }
  fail("there is no sink \"{}\"; garth sink ls lists them", inert(word));
}

void send_backfill(SessionStore& opened, const Sink& sink, std::int64_t span_ms) {
  const std::int64_t count = sessions::backfill(opened.desk, sink.name, sys::now_ms() - span_ms);
  if (count > 0)
    say("{} is told of {} earlier sessions: their titles, folders and times", inert(sink.name), count);
}

}  // namespace

std::string secret_from(const std::optional<std::string>& option, std::string_view what) {
  if (!option) return {};
  std::string typed = *option;
  if (typed == "-" && sys::can_ask()) {
    typed = sys::ask_secret(fmt::format("Paste the {} (not shown): ", what));
  } else if (typed == "-") {
    std::getline(std::cin, typed);
  }
  return std::string(credentials::Secret(typed).expose());
}

void name_machine(SessionStore& opened, const Options& options) {
  if (options.machine.empty()) return;
  if (inert(options.machine) != options.machine || options.machine.size() > 80)
    fail("a machine's name is plain text of up to 80 bytes; choose another");
  opened.store.set("name", json::value(options.machine));
}

void add_sink(SessionStore& opened, Sink sink, const Options& options) {
  if (sink.name.empty()) {
    const std::string target = sink.target();
    sink.name =
        sink.file.empty() ? target.substr(target.find("://") + 3) : Path(sink.file).filename().native();
  }
  // What hooks said before it was added must not reach it.
  daemon::flush(opened.site);
  bool is_new = false;
  sessions::edit_sinks(opened.store, [&](std::vector<Sink>& sinks) {
    const auto earlier = std::ranges::find(sinks, sink.name, &Sink::name);
    is_new = earlier == sinks.end();
    if (is_new) {
      sinks.push_back(sink);
      delivery::write_cursor(opened.store.database(), sink.name, {.position = opened.store.last_event()});
      return;
    }
    if (earlier->file != sink.file ||
        (sink.origin.empty() ? earlier->url != sink.url : earlier->origin != sink.origin))
      fail("another sink is named {}; give this one a --name", inert(sink.name));
    if (!options.tier) sink.tier = earlier->tier;
    if (sink.token.empty()) sink.token = earlier->token;
    if (sink.secret.empty()) sink.secret = earlier->secret;
    sink.hides_people = sink.hides_people || earlier->hides_people;
    *earlier = sink;
    delivery::hurry(opened.store.database(), sink.name);
  });
  const int tier = sink.view(opened.site.folders).tier;
  say("from now on, session events go to {} at tier {}{}; to see them, run: garth tail --sink {}",
      inert(sink.target()), tier, tier < sink.tier ? ", the highest that it takes" : "",
      inert(shell_word(sink.name)));
  if (is_new && sink.takes_backfill && !options.no_backfill) send_backfill(opened, sink, kBackfillMs);
}

std::vector<json::object> sink_rows(sessions::Store& store) {
  std::vector<json::object> rows;
  for (const Sink& sink : sessions::read_sinks(store)) {
    const auto cursor = delivery::read_cursor(store.database(), sink.name).value_or(delivery::Cursor{});
    const std::string_view state = cursor.tries > 0 ? "failing" : "ok";
    const bool has_error = cursor.tries > 0 || cursor.skipped > 0 || !sink.pause.empty();
    rows.push_back(
        {{"name", sink.name},
         {"to", sink.target()},
         {"tier", std::min(sink.tier, sink.most_tier)},
         {"pii", sink.hides_people},
         {"state", sink.pause.empty() ? state : "paused"},
         {"delivered", cursor.delivered},
         {"behind", std::max<std::int64_t>(store.last_event() - cursor.position, 0)},
         {"skipped", cursor.skipped},
         {"overtaken", cursor.overtaken},
         {"error", has_error ? json::value(sink.pause.empty() ? cursor.error : sink.pause) : nullptr}});
  }
  return rows;
}

int sink_add(const Options& options) {
  constexpr std::string_view kFile = "file:";
  SessionStore opened;
  const std::string& target = options.words.front();
  const std::string token = secret_from(options.token, "token");
  const std::string secret = secret_from(options.secret, "secret");
  if (options.secret && !sessions::signing_key(secret))
    fail("a secret is whsec_ and then base64; copy it again from the receiver");
  if (target.starts_with(kFile) && (options.token || options.secret))
    fail("a file takes no --token or --secret; leave them out");
  Sink sink = target.starts_with(kFile)
                  ? file_sink(opened.site, std::string_view(target).substr(kFile.size()))
                  : web_sink(opened, target);
  sink.name = options.name;
  sink.token = token;
  sink.secret = secret;
  sink.tier = options.tier.value_or(0);
  sink.hides_people = options.pii;
  name_machine(opened, options);
  add_sink(opened, std::move(sink), options);
  opened.apply();
  return 0;
}

int sink_list(const Options& options) {
  SessionStore opened;
  daemon::flush(opened.site);
  const auto rows = sink_rows(opened.store);
  print_rows(rows, options.json,
             "there is no sink, so nothing leaves this machine; see garth sink add --help");
  if (std::ranges::any_of(rows, [](const json::object& row) { return row.at("behind") != 0; }))
    daemon::ask(opened.site, spool::protocol::kStatus);
  return 0;
}

int sink_remove(const Options& options) {
  SessionStore opened;
  sessions::edit_sinks(opened.store, [&](std::vector<Sink>& sinks) {
    for (const auto& word : options.words) {
      const std::string name = sink_named(opened, word).name;
      std::erase_if(sinks, [&](const Sink& sink) { return sink.name == name; });
      delivery::remove_cursor(opened.store.database(), name);
    }
  });
  daemon::apply_settings(opened.site, opened.store);
  for (const auto& word : options.words) say("removed the sink {}", inert(word));
  return 0;
}

int sink_retry(const Options& options) {
  SessionStore opened;
  for (const auto& word : options.words) {
    sessions::edit_sink(opened.store, sink_named(opened, word).name, [&](Sink& sink) {
      sink.pause.clear();
      sink.discovered_ms = 0;
      delivery::hurry(opened.store.database(), sink.name);
    });
  }
  opened.apply();
  return 0;
}

int sink_backfill(const Options& options) {
  SessionStore opened;
  const auto span_ms = options.since ? config::parse_duration(*options.since) : kBackfillMs;
  if (!span_ms) fail("--since takes a length of time: {}", span_ms.error());
  daemon::flush(opened.site);
  for (const auto& word : options.words) {
    const Sink sink = sink_named(opened, word);
    if (!sink.takes_backfill) fail("{} takes no backfill", inert(sink.name));
    send_backfill(opened, sink, *span_ms);
  }
  daemon::apply_settings(opened.site, opened.store);
  return 0;
}

}  // namespace garth::cli
