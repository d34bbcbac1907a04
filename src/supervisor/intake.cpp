#include "supervisor/intake.h"

#include <fmt/ranges.h>

#include "agents/hooks.h"
#include "box/protocol.h"
#include "net/deadline.h"
#include "sessions/box_jobs.h"
#include "sys/clock.h"
#include "sys/inert.h"
#include "sys/process_mark.h"

namespace garth::supervisor {
namespace {

namespace protocol = box::protocol;

constexpr int kMostCallers = 512;
constexpr int kMostPayloads = 8;
constexpr int kMostRelayed = 32;  // Of waiters, and of hooks. The daemon's room for them is every box's.
constexpr std::chrono::seconds kSendingLimit{10};

std::string label_for(const monitor::Report& report) {
  constexpr std::size_t kLongestQuote = 60;
  if (report.kind == monitor::Report::Kind::kStop) return "after a turn";
  const std::string start = monitor::excerpt(report.text, 2 * kLongestQuote);
  return "before: " + inert(first_bytes(start, std::min(start.find('\n'), kLongestQuote)));
}

}  // namespace

Intake::Intake(const net::Executor& executor, sys::Fd socket, Setup setup)
    : executor_(executor),
      setup_(std::move(setup)),
      listener_(executor, std::move(socket), [this](sys::Fd caller) {
        if (callers_ < kMostCallers) net::spawn(executor_, serve(std::move(caller)));
      }) {}

net::Task<> Intake::serve(sys::Fd socket) {
  ++callers_;
  net::Stream caller(executor_, std::move(socket));
  // The helper writes a call's first line at once.
  const bool has_called = co_await caller.fill_within(kSendingLimit);
  const std::string mcp_line = fmt::format("{}\n", protocol::kMcpCall);
  const bool is_mcp = caller.input().view().starts_with(mcp_line);
  if (is_mcp) caller.input().consume(mcp_line.size());
  if (has_called) {
    auto serving = is_mcp ? serve_mcp(caller) : serve_call(caller);
    co_await std::move(serving);
  }
  --callers_;
}

net::Task<> Intake::serve_mcp(net::Stream& caller) {
  const bool is_on = setup_.host_tools.is_on();
  const std::string verdict =
      is_on
          ? std::string(1, protocol::kGranted)
          : fmt::format("{}host tools are off; only the person can turn them on. See: garth docs host-tools",
                        protocol::kNotGranted);
  co_await caller.send(verdict);
  if (is_on) co_await setup_.host_tools.serve_lines(caller, setup_.monitor.id_behind(caller.fd()));
}

net::Task<> Intake::serve_call(net::Stream& caller) {
  while (with_payload_ == kMostPayloads) co_await has_room_.wait();
  ++with_payload_;
  {
    const net::Deadline deadline(executor_, caller, kSendingLimit);
    for (bool more = true; more && caller.input().size() <= protocol::kMostHookBytes;)
      more = co_await caller.fill();
  }
  std::string_view rest = caller.input().view();
  const auto take_line = [&] {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    return std::string(line.substr(0, 1024));
  };
  const std::string verb = take_line();
  const std::string subject = take_line();
  std::string answer;
  std::string job;
  if (verb == protocol::kHookCall) answer = co_await answer_hook(subject, rest, caller.fd(), job);
  const std::string reason = take_line();
  caller.input().clear();
  caller.shrink();
  --with_payload_;
  has_room_.notify();

  if (verb == protocol::kRequestCall) answer = co_await answer_request(subject, reason, caller);
  if (verb == protocol::kWaitCall && waiters_ == kMostRelayed) {
    answer =
        fmt::format("{}{} waiters run in this box already; end one", protocol::kNotGranted, kMostRelayed);
  } else if (verb == protocol::kWaitCall) {
    ++waiters_;
    co_await setup_.outlet.relay_message(subject, caller);
    --waiters_;
  }
  if (!job.empty() && held_hooks_ < kMostRelayed) {
    ++held_hooks_;
    co_await setup_.outlet.relay_answer(job, caller);
    --held_hooks_;
  }
  if (verb == protocol::kStatusCall) answer = setup_.describe_box();
  co_await caller.send(answer);
}

spool::Job Intake::job_for(const agents::Agent& agent, std::string_view packed, int socket) const {
  spool::Job job{.time_ms = sys::now_ms(),
                 .harness = std::string(sessions::harness_of_agent(agent.name)->name),
                 .holder = sys::mark_of_caller(sys::peer_process(socket))};
  try {
    auto fields = sys::unpack(packed);
    job.variables = spool::session_variables(sys::from_entries(sys::unpack(fields.at(0))));
    job.payload = std::move(fields.at(1));
  } catch (const std::exception&) {
    return job;
  }
  const auto& settings = setup_.config.agents.at(std::string(agent.name)).own;
  if (const auto endpoint = settings.find("endpoint"); endpoint != settings.end())
    job.variables.emplace(sessions::kEndpointVariable, endpoint->second);
  return job;
}

net::Task<std::string> Intake::answer_hook(std::string_view agent_name, std::string_view packed, int socket,
                                           std::string& job_name) {
  using Kind = monitor::Report::Kind;
  const agents::Agent* agent = agents::find(agent_name);
  if (agent == nullptr) co_return "";
  spool::Job job = job_for(*agent, packed, socket);
  if (job.payload.empty()) setup_.outlet.add(job);  // It was too large, which the daemon logs.
  monitor::Report report;
  {
    const json::value payload = net::parse_loose_json(job.payload);
    job.event = agents::event_of_hook(payload);
    report = agents::read_hook(*agent, payload);
  }
  const sessions::Hook* hook = sessions::find_harness(job.harness)->hook(job.event);
  if (hook == nullptr || !hook->is_installed) co_return "";
  co_await setup_.outlet.await_room();
  // The daemon expects the question soon after the job.
  const bool asks = job.can_be_answered();
  if (!asks) setup_.outlet.add(job);

  const auto process = setup_.monitor.agent_behind(socket);
  monitor::Snapshot snapshot;
  // The agent waits, or what the person edits next could pass for the turn's work.
  if (report.bounds_turn()) {
    auto saving = setup_.keeper.save_checkpoint(label_for(report),
                                                setup_.monitor.begin_to_end_turn(process, report.session));
    snapshot = co_await std::move(saving);
  }
  const std::int64_t heard_ms = sys::now_ms();
  setup_.monitor.hear(process, report, snapshot);
  setup_.observations.hear(job.harness, report, heard_ms);
  if (asks) job_name = setup_.outlet.add(job);

  gateway::Petitions& petitions = setup_.gateway.services().gate.petitions();
  if (report.kind == Kind::kCall || report.kind == Kind::kOther || petitions.approved().empty()) co_return "";
  std::string answer = agent->answer_to_hook(
      job.event, report.kind,
      fmt::format(
          "garth: the person has now allowed this box to reach {}. What was refused can be tried again.",
          fmt::join(petitions.approved(), ", ")));
  if (answer.empty()) co_return answer;
  petitions.forget_approved();
  job_name.clear();
  co_return answer;
}

// Asking spends no grant.
net::Task<std::string> Intake::answer_request(std::string_view host, std::string_view reason,
                                              net::Stream& caller) {
  auto pattern = config::HostPattern::parse(trimmed(host));
  // One key would otherwise grant all of *.com.
  if (host.contains('*'))
    pattern = std::unexpected("a box can ask only for one host at a time, with no wildcard");
  if (!pattern)
    co_return fmt::format("{}\"{}\" is not a host: {}", protocol::kBadRequest, inert(host), pattern.error());
  const gateway::Gate::Decide decide = [&](const gateway::Policy& policy) {
    return policy.decide_pattern(*pattern);
  };
  const gateway::Gate::Plea plea{.note = std::string(reason), .is_reason = true, .is_abandoned = [&] {
                                   return caller.peer_has_reset();
                                 }};
  setup_.gateway.keep_time();
  const gateway::Ruling ruling = co_await setup_.gateway.services().gate.appeal(decide, plea);
  if (ruling.verdict) co_return fmt::format("{}{} is allowed", protocol::kGranted, pattern->text());
  co_return protocol::kNotGranted + inert(ruling.verdict.error().message);
}

}  // namespace garth::supervisor
