#include "supervisor/remote_approvals.h"

#include <unistd.h>

#include <algorithm>

#include "net/digest.h"
#include "sessions/box_jobs.h"
#include "sessions/facts.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/process_mark.h"

namespace garth::supervisor {

using namespace std::chrono_literals;

net::Task<> RemoteApprovals::keep_telling(net::Executor executor) {
  while (true) {
    try {
      look();
    } catch (const std::exception&) {
      database_.reset();  // The queue itself is still there to be read.
    }
    const auto rest = database_ ? 100ms : 500ms;
    co_await net::pause(executor, rest);
  }
}

void RemoteApprovals::look() {
  const bool is_wanted = outlet_.is_wanted();
  if (!is_wanted || !outlet_.spool().is_approving(site_.project.checkout())) {
    watching_.reset();
  } else if (!watching_) {
    watching_ = sys::wait_for_shared_lock(site_.project.watchers_lock());
  }
  if (!is_wanted || !sys::exists(site_.project.database())) return;
  if (!database_) database_.emplace(site_.project.database());
  std::set<std::int64_t> waiting;
  for (const std::string_view kind : {approvals::kHost, approvals::kCommand}) {
    for (const approvals::Item& item : approvals::Queue(*database_).waiting(kind)) {
      waiting.insert(item.id);
      if (!told_.contains(item.id)) tell_of(item);
    }
  }
  std::erase_if(told_, [&](std::int64_t id) {
    return !waiting.contains(id) && add(sessions::box_job::kSettle, {{"approval", id}});
  });
}

void RemoteApprovals::tell_of(const approvals::Item& item) {
  json::object ask{{"approval", item.id}, {"kind", item.kind}};
  if (item.kind == approvals::kHost) {
    if (!petitions_.has(item.subject)) return;  // An earlier box left it.
    ask["text"] =
        fmt::format("Let the box of {} reach {} until it ends",
                    inert(sessions::tilded(site_.project.checkout(), site_.folders)), inert(item.subject));
    ask["note"] = inert(item.detail);
  } else {
    const auto parts = runner_.describe(item.id);
    if (parts.empty()) return;
    std::string note = parts.at(1);
    const std::string home = " in " + site_.folders.home.native() + "/";
    if (const auto at = note.find(home); at < note.find(';')) note.replace(at, home.size(), " in ~/");
    ask["text"] = fmt::format("{}\n{}", inert(parts.at(0)), inert(note));
  }
  if (session_.empty()) session_ = "box-" + net::random_hex(8);
  if (add(sessions::box_job::kAsk, std::move(ask))) told_.insert(item.id);
}

bool RemoteApprovals::add(std::string_view event, json::object payload) {
  payload["session"] = session_;
  const std::string name = outlet_.add({.time_ms = sys::now_ms(),
                                        .harness = std::string(spool::kBoxHarness),
                                        .event = std::string(event),
                                        .holder = sys::mark_of_process(::getpid()),
                                        .payload = json::serialize(payload)});
  return !name.empty();
}

void RemoteApprovals::end() {
  database_.reset();
  if (!session_.empty()) add(sessions::box_job::kEnd, {});
}

}  // namespace garth::supervisor
