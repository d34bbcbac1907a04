#include "control/permissions.h"

#include <algorithm>

#include "approvals/queue.h"
#include "net/signal.h"
#include "sessions/approval.h"
#include "sessions/sink.h"
#include "store/project.h"
#include "sys/text.h"

namespace garth::control {
namespace {

// By the filter that the sink's events go through.
bool was_shown_whole(const sessions::Desk& desk, const sessions::Attention& attention,
                     const std::string& receiver) {
  const json::value event{{"type", "attention.needed"}, {"data", attention.data}};
  return std::ranges::any_of(sessions::read_sinks(desk.store), [&](const sessions::Sink& sink) {
    const auto seen =
        sink.origin == receiver ? sessions::shaped(event, sink.view(desk.folders)) : std::nullopt;
    return seen && sessions::shows_what_is_asked(seen->at("data"));
  });
}

// `garth approve` would also take one that has just been denied.
bool is_waiting(const sessions::Desk& desk, const Path& checkout, std::int64_t id) {
  store::Database database(store::Project(desk.folders.state, checkout).database());
  const auto item = approvals::Queue(database).find(id);
  return item && item->is_waiting;
}

net::Task<sys::Outcome> run_to_end(hosttools::Processes& processes, sys::Invocation invocation) {
  sys::Outcome outcome;
  net::Signal ended;
  processes.start(std::move(invocation),
                  {.on_output = [&](hosttools::Stream, std::string_view bytes) { outcome.err += bytes; },
                   .on_end =
                       [&](int status) {
                         outcome.status = status;
                         ended.notify();
                       }});
  co_await ended.wait();
  co_return outcome;
}

std::string hooks_answer(const Command& command) {
  json::object decision{{"behavior", command.decision}};
  if (command.decision == "deny")
    decision["message"] = command.note.empty() ? "The person denied this." : command.note;
  return json::serialize(
      json::value{{"hookSpecificOutput", {{"hookEventName", "PermissionRequest"}, {"decision", decision}}}});
}

}  // namespace

net::Task<json::object> Permissions::answer(Order order, sessions::Session session) const {
  const Command& command = order.command;
  const bool allows = command.decision == "allow";
  const auto too_late = [&] {
    return allows ? refusal("no_attention", "nothing waits under that id")
                  : ack_of("expired", "nothing waits under that id");
  };
  // An answer that came just before may have changed it.
  if (auto now = desk.store.find(session.reference())) session = std::move(*now);
  const sessions::Attention* attention = session.attention(command.attention);
  if (attention == nullptr) co_return too_late();
  const auto clear = [&] {
    sessions::Chronicle::edit(desk, session.reference(), [&](sessions::Chronicle& chronicle) {
      chronicle.clear([&](const sessions::Attention& open) { return open.id == command.attention; },
                      "answered");
    });
  };

  if (session.harness != spool::kBoxHarness) {
    if (!callers.has(Callers::Kind::kPermission, session.reference(), command.attention))
      co_return ack_of("unsupported", "that prompt can be answered only at its terminal");
    auto saying = callers.say(Callers::Kind::kPermission, session.reference(), command.attention,
                              hooks_answer(command));
    const bool is_said = co_await std::move(saying);
    if (!is_said) co_return too_late();
    clear();
    co_return delivered("turn");
  }

  // The queue's ids mean this only while the box that asked is running.
  if (!session.is_held() || !is_waiting(desk, session.box, attention->approval)) co_return too_late();
  const bool is_command = attention->data.at("garth_needs_confirm") == true;
  if (allows && !was_shown_whole(desk, *attention, order.receiver))
    co_return refusal("permission",
                      "the sink's tier or redaction hides part of what is asked; approve it at the machine");
  if (allows && is_command && !order.is_confirmed)
    co_return refusal("permission",
                      "a host command must be confirmed with a passkey; a day key is not enough");
  sys::Invocation invocation{
      .argv = {catalog.host().garth, allows ? "approve" : "deny", std::to_string(attention->approval)},
      .environment = catalog.host().environment,
      .directory = session.box};
  if (allows && !is_command) invocation.argv.emplace_back("--box");
  // Now, so that only the first of two answers counts.
  clear();
  auto running = run_to_end(processes, std::move(invocation));
  const sys::Outcome outcome = co_await std::move(running);
  if (outcome.status == 0) co_return delivered("turn");
  if (outcome.err.contains("nothing waits")) co_return too_late();
  if (is_waiting(desk, session.box, attention->approval))
    sessions::Chronicle::edit(desk, session.reference(),
                              [&](sessions::Chronicle& chronicle) { chronicle.raise(*attention); });
  co_return ack_of("failed", trimmed(outcome.err));
}

}  // namespace garth::control
