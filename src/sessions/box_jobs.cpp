#include "sessions/box_jobs.h"

#include <fmt/format.h>

#include "approvals/queue.h"
#include "redact/arguments.h"
#include "sessions/approval.h"
#include "sessions/chronicle.h"

namespace garth::sessions {
namespace {

using net::text_at;

Attention attention_for(const json::value& ask) {
  constexpr std::size_t kSaltBytes = 16;
  const std::string salt = net::random_hex(kSaltBytes);
  const std::string_view text = text_at(ask, "text");
  const std::string id = approval_id(salt, text);
  // The sinks' rules can't tell that a word is the value of a flag such as --password.
  const std::string shown = redact::arguments({std::string(text)}).front();
  json::object data{{"attention_id", id},
                    {"kind", "permission"},
                    {"tool", fmt::format("garth.{}", text_at(ask, "kind"))},
                    {"message", shown},
                    {"garth_text", shown},
                    {"garth_salt", salt},
                    {"garth_needs_confirm", text_at(ask, "kind") == approvals::kCommand}};
  net::put_text(data, "garth_note", text_at(ask, "note"));
  return {.id = id, .approval = net::whole_number_at(ask, "approval").value_or(0), .data = std::move(data)};
}

}  // namespace

void take_box_job(const Desk& desk, const spool::Job& job) {
  const json::value payload = net::parse_loose_json(job.payload);
  const bool is_agents = job.event == box_job::kObserved;
  const Reference own{is_agents ? std::string(text_at(payload, "harness")) : job.harness,
                      std::string(text_at(payload, "session"))};
  auto session = desk.store.find_by_own_id(job.box.native(), own);
  if (!session && job.event == box_job::kAsk) {
    session = Session{
        .harness = own.harness,
        .id = own.id,
        .own_id = own.id,
        .box = job.box,
        .folder = job.box,
        .facts = {{"title", "Approvals for " + job.box.filename().native()}, {"title_source", "harness"}},
        .holders = {job.holder}};
  }
  if (!session || session->is_forgotten) return;
  Chronicle chronicle(desk, std::move(*session), job.time_ms, job.event);
  if (const json::object* data = net::member(payload, "data").if_object())
    chronicle.tell({"garth.observed", *data});
  if (job.event == box_job::kAsk) {
    chronicle.look_around();
    chronicle.raise(attention_for(payload));
  }
  if (job.event == box_job::kSettle) {
    const auto approval = net::whole_number_at(payload, "approval");
    chronicle.clear([&](const Attention& open) { return open.approval == approval; }, "answered");
    // For a receiver that keeps only a session's latest.
    if (const auto& open = chronicle.session().attentions; !open.empty()) chronicle.raise(open.back());
  }
  if (job.event == box_job::kEnd) chronicle.end({{"reason", "exit"}});
  chronicle.save();
}

}  // namespace garth::sessions
