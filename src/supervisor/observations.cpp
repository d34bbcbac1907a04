#include "supervisor/observations.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "monitor/timeline.h"
#include "sessions/box_jobs.h"
#include "sys/clock.h"
#include "sys/text.h"

namespace garth::supervisor {
namespace {

constexpr std::size_t kMostCalls = 256;

json::object seen_under(const monitor::ToolCall& call) {
  constexpr std::size_t kMostItems = 50;
  json::object seen;
  const auto add = [&](std::string_view list, const std::string& item) {
    json::array& items = seen.contains(list) ? seen[list].get_array() : seen[list].emplace_array();
    if (contains(items, json::value(item))) return;
    if (items.size() == kMostItems) seen["more"] = true;
    if (items.size() < kMostItems) items.emplace_back(item);
  };
  seen.reserve(16);  // So that `items` stays where it is.
  for (const monitor::Activity& activity : call.activities) {
    if (const store::Request* request = activity.request) {
      add(request->verdict == "refused" ? "refused" : "hosts", request->host);
      add("requests",
          fmt::format("{} {}{} {}", request->method, request->host, request->path, request->status));
    } else if (const store::Event& event = *activity.event;
               event.is_process() && !event.has(store::Event::kNotFound)) {
      add("programs", Path(event.subject).filename());
      add("commands", fmt::format("{}", fmt::join(event.items(), " ")));
    } else if (event.kind == store::kind::kFile || event.kind == store::kind::kHost) {
      add(event.kind == store::kind::kFile ? "files" : "host_commands", event.subject);
    }
  }
  return seen;
}

}  // namespace

void Observations::hear(std::string_view harness, const monitor::Report& report, std::int64_t since_ms) {
  using Kind = monitor::Report::Kind;
  constexpr std::size_t kLongestGist = 256;
  // Gemini CLI gives a call no id.
  const std::string gist = report.call_id.empty() ? report.text.substr(0, kLongestGist) : "";
  if (report.kind == Kind::kCall) {
    if (open_.size() == kMostCalls) open_.erase(open_.begin());
    open_.push_back(
        {std::string(harness), report.session, report.call_id, report.tool, gist, since_ms, sys::now_ms()});
  }
  const auto call = std::ranges::find_if(open_, [&](const Call& open) {
    return open.session == report.session && open.id == report.call_id && open.tool == report.tool &&
           open.gist == gist;
  });
  if (report.kind != Kind::kResult || call == open_.end() || ended_.size() == kMostCalls) return;
  ended_.push_back(std::move(*call));
  open_.erase(call);
  if (!std::exchange(is_telling_, true)) net::spawn(executor_, tell_soon());
}

net::Task<> Observations::tell_soon() {
  std::vector<spool::Job> jobs;
  while (!ended_.empty()) {
    co_await net::pause(executor_, std::chrono::milliseconds(300));
    const std::vector<Call> calls = ended_;
    const Worker::Job read = [&] { jobs = jobs_for(calls); };
    co_await thread_.perform(executor_, read);
    ended_.erase(ended_.begin(), ended_.begin() + std::ssize(calls));
    for (spool::Job& job : jobs) outlet_.add(std::move(job));
  }
  is_telling_ = false;
}

void Observations::finish() {
  thread_.finish();
  for (spool::Job& job : jobs_for(ended_)) outlet_.add(std::move(job));
}

std::vector<spool::Job> Observations::jobs_for(const std::vector<Call>& calls) const noexcept {
  std::vector<spool::Job> jobs;
  if (calls.empty()) return jobs;
  try {
    recorder_.flush();
    store::Database database(site_.project.database());
    const monitor::Timeline timeline(database, {.sections = 16, .rows = 2000});
    std::vector<const monitor::ToolCall*> recorded;
    for (const monitor::Section& section : timeline.sections()) {
      for (const monitor::ToolCall& call : section.calls) recorded.push_back(&call);
    }
    for (const Call& call : calls) {
      const auto is_it = [&](const monitor::ToolCall* one) {
        return one->call->subject == call.tool && one->call->time_ms >= call.from_ms &&
               one->call->time_ms <= call.to_ms;
      };
      // Of two in one millisecond, neither is told of.
      if (std::ranges::count_if(recorded, is_it) != 1) continue;
      json::object data = seen_under(**std::ranges::find_if(recorded, is_it));
      if (data.empty()) continue;
      data["tool"] = sessions::tool_name(call.tool);
      net::put_text(data, "call_id", call.id);
      jobs.push_back({.time_ms = sys::now_ms(),
                      .harness = std::string(spool::kBoxHarness),
                      .event = std::string(sessions::box_job::kObserved),
                      .payload = json::serialize(json::object{
                          {"harness", call.harness}, {"session", call.session}, {"data", data}})});
    }
  } catch (const std::exception&) {
    return jobs;  // The timeline still has it all.
  }
  return jobs;
}

}  // namespace garth::supervisor
