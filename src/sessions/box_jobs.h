#pragma once

// What a supervisor itself has to tell: its approval queue, as a session of the box's own, and what the
// monitor saw.

#include "sessions/adapter.h"

namespace garth::sessions {

struct Desk;

// In a job from a box, the API that the person's config gives the agent.
constexpr std::string_view kEndpointVariable = "GARTH_ENDPOINT";

// The events of such jobs. Each payload has "session".
namespace box_job {

constexpr std::string_view kAsk = "Ask";        // "approval", "kind", "text", "note".
constexpr std::string_view kSettle = "Settle";  // "approval".
constexpr std::string_view kEnd = "End";
constexpr std::string_view kObserved = "Observed";  // "harness", and the event's "data".

}  // namespace box_job

void take_box_job(const Desk& desk, const spool::Job& job);

}  // namespace garth::sessions
