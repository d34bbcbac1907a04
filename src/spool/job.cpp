#include "spool/job.h"

#include <array>

#include "sys/channel.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::spool {
namespace {

constexpr std::string_view kFormat = "garth job 1";

}  // namespace

std::string Job::packed() const {
  return sys::pack(std::to_array<std::string>({std::string(kFormat), std::to_string(time_ms), harness, event,
                                               box, holder, sys::pack(sys::to_entries(variables)), payload}));
}

Job Job::unpacked(std::string_view bytes) {
  auto fields = sys::unpack(bytes);
  if (fields.size() != 8 || fields[0] != kFormat) fail("it is damaged, or from a newer garth");
  return {.time_ms = parse_number<std::int64_t>(fields[1]).value_or(0),
          .harness = fields[2],
          .event = fields[3],
          .box = fields[4],
          .holder = fields[5],
          .variables = sys::from_entries(sys::unpack(fields[6])),
          .payload = std::move(fields[7])};
}

bool Job::can_be_answered() const {
  if (harness == "claude-code") return event == "Stop" || event == "PermissionRequest";
  return (harness == "codex" && event == "Stop") || (harness == "gemini-cli" && event == "AfterAgent");
}

Environment session_variables(const Environment& environment) {
  constexpr std::size_t kLongest = 4096;
  Environment kept;
  for (const char* name : {"CLAUDE_CODE_HOST_SESSION_ID", "CLAUDE_CODE_SESSION_ATTENDED", "CODEX_HOME",
                           "DEVIN_PROJECT_DIR", "SESSIONPIPE_CONTROL_JOB", "SESSIONPIPE_LAUNCHED_BY"}) {
    const std::string_view value = sys::variable(environment, name);
    if (!value.empty() && value.size() <= kLongest) kept.emplace(name, value);
  }
  return kept;
}

}  // namespace garth::spool
