// `garth sessions`, `tail` and `forget`.

#include "cli/sessions.h"

#include <deque>
#include <thread>

#include <fmt/ranges.h>

#include "cli/output.h"
#include "cli/records.h"
#include "daemon/client.h"
#include "sessions/daemon_environment.h"
#include "sessions/facts.h"
#include "sessions/sender.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::cli {
namespace {

using sessions::Reference;
using sessions::Session;

// By HARNESS:ID, its id, or the start of its short id.
Reference session_named(sessions::Store& store, const std::string& word) {
  constexpr std::size_t kShortest = 4;
  if (const auto reference = Reference::parse(word); reference && store.find(*reference)) return *reference;
  std::vector<std::string> found;
  store.for_each_session([&](const Session& session) {
    if (session.id == word || (word.size() >= kShortest && session.reference().short_id().starts_with(word)))
      found.push_back(session.reference().text());
  });
  if (found.empty()) fail("there is no session \"{}\"; garth sessions lists them", inert(word));
  if (found.size() > 1)
    fail("\"{}\" could be any of these; name one: {}", inert(word), fmt::join(found, ", "));
  return Reference::parse(found.front()).value_or(Reference{});
}

std::string_view state_of(const Session& session) {
  if (!session.attentions.empty()) return "needs you";
  if (session.turn.is_open) return "working";
  return session.is_held() ? "open" : "closed";
}

}  // namespace

net::Reply SessionStore::ask(gateway::WebRequest request) const {
  return gateway::WebClient::ask_once(supervisor::web_setup(site), std::move(request));
}

sessions::Discovery SessionStore::discover(const std::string& origin) const {
  return sessions::Discovery::from(origin, ask(sessions::Discovery::request_for(origin)));
}

void SessionStore::apply() {
  sessions::save_environment(spool, site.environment);
  daemon::apply_settings(site, store);
}

int list_sessions(const Options& options) {
  constexpr std::int64_t kUsual = 50;
  SessionStore opened;
  daemon::flush(opened.site);
  const auto newest = newest_wanted(options, kUsual);
  std::deque<json::object> rows;
  opened.store.for_each_session([&](Session session) {
    if (session.is_forgotten) return;
    rows.push_back(
        {{"id", session.reference().short_id()},
         {"session", session.reference().text()},
         {"last", time_for(options.json, session.last_ms)},
         {"state", state_of(session)},
         {"boxed", !session.box.empty()},
         {"folder", options.json ? session.folder : sessions::tilded(session.folder, opened.site.folders)},
         {"title", session.facts["title"]}});
    if (newest && std::ssize(rows) > *newest) rows.pop_front();
  });
  print_rows({rows.begin(), rows.end()}, options.json,
             "no session has been heard of; for agents outside boxes, run: garth hooks install");
  return 0;
}

int tail(const Options& options) {
  SessionStore opened;
  daemon::flush(opened.site);
  sessions::Sink sink{.tier = options.tier.value_or(0), .hides_people = options.pii};
  if (!options.name.empty()) {
    const auto named = sessions::find_sink(opened.store, options.name);
    if (!named) fail("there is no sink \"{}\"; garth sink ls lists them", inert(options.name));
    sink = *named;
  }
  const sessions::View view = sink.view(opened.site.folders);
  const Reference only = options.session.empty() ? Reference{} : session_named(opened.store, options.session);
  const auto line_of = [&](const json::value& event) {
    const bool is_wanted =
        only.id.empty() || (net::text_at(net::member(event, "session"), "id") == only.id &&
                            net::text_at(net::member(event, "harness"), "name") == only.harness);
    return is_wanted ? sessions::line_for(event, view, sink.most_bytes) : "";
  };

  constexpr std::int64_t kStride = 512;
  std::int64_t last = opened.store.last_event();
  std::int64_t after = 0;
  if (const auto newest = newest_wanted(options, kUsualRows)) {
    std::vector<std::string> lines;
    for (std::int64_t end = last; end > opened.store.last_dropped_event() && std::ssize(lines) < *newest;
         end -= kStride) {
      std::vector<std::string> earlier;
      opened.store.read_events(end - kStride, end, sink.name, [&](std::int64_t, const json::value& event) {
        if (std::string line = line_of(event); !line.empty()) earlier.push_back(std::move(line));
        return true;
      });
      lines.insert(lines.begin(), earlier.begin(), earlier.end());
    }
    for (const auto& line : std::span(lines).last(std::min<std::size_t>(lines.size(), *newest)))
      print_text(line);
    if (lines.empty() && !options.follow) say("there are no events at tier {}", view.tier);
    after = last;
  }
  while (true) {
    opened.store.read_events(after, last, sink.name, [&](std::int64_t, const json::value& event) {
      if (const std::string line = line_of(event); !line.empty()) print_text(line);
      return true;
    });
    if (!options.follow) return 0;
    finish_output();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    daemon::flush(opened.site);
    after = last;
    last = std::max(last, opened.store.last_event());
  }
}

int forget(const Options& options) {
  SessionStore opened;
  daemon::flush(opened.site);
  std::vector<Reference> references;
  references.reserve(options.words.size());
  for (const auto& word : options.words) references.push_back(session_named(opened.store, word));
  for (const Reference& reference : references) {
    sessions::Chronicle::edit(opened.desk, reference,
                              [](sessions::Chronicle& chronicle) { chronicle.forget(); });
    say("forgot {}; nothing more of it is recorded or sent", reference.text());
  }
  // The write-ahead log still has what was erased.
  opened.store.database().execute("PRAGMA wal_checkpoint(TRUNCATE)");
  daemon::apply_settings(opened.site, opened.store);
  for (const sessions::Sink& sink : sessions::read_sinks(opened.store)) {
    if (!sink.file.empty()) say("{} keeps the lines that it already has", inert(sink.file));
  }
  return 0;
}

}  // namespace garth::cli
