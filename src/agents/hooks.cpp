#include "agents/hooks.h"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "box/layout.h"
#include "net/json.h"
#include "sessions/adapter.h"
#include "sys/text.h"

namespace garth::agents {

json::object hooks_calling_garth(std::string_view agent) {
  return sessions::harness_of_agent(agent)->hooks_setting(
      [&](std::string_view) { return fmt::format("{} hook {}", box::kHelperPath, agent); }, false);
}

monitor::Report read_hook(const Agent& agent, const json::value& payload) {
  using Kind = monitor::Report::Kind;
  using enum sessions::Meaning;
  constexpr std::size_t kLongestName = 256;
  const auto name_at = [&](std::string_view key) {
    return std::string(net::text_at(payload, key).substr(0, kLongestName));
  };
  const sessions::Hook* hook = sessions::harness_of_agent(agent.name)->hook(event_of_hook(payload));
  if (hook == nullptr) return {};

  const json::value& input = net::member(payload, "tool_input");
  monitor::Report report{.agent = std::string(agent.name),
                         .session = name_at("session_id"),
                         .call_id = name_at("tool_use_id"),
                         .tool = name_at("tool_name"),
                         .text = sessions::input_in_short(input),
                         .is_shell_command = !net::text_at(input, "command").empty(),
                         .has_failed = hook->meaning == kFailure};
  if (hook->meaning == kPrompt) {
    report.kind = Kind::kPrompt;
    report.text = trimmed(net::text_at(payload, "prompt"));
  }
  if (hook->meaning == kCall) report.kind = Kind::kCall;
  if (hook->meaning == kResult || hook->meaning == kFailure) report.kind = Kind::kResult;
  if (hook->meaning == kStop) report.kind = Kind::kStop;
  return report;
}

std::string_view event_of_hook(const json::value& payload) {
  return net::text_at(payload, "hook_event_name");
}

std::string answer_to_hook(std::string_view event, monitor::Report::Kind kind, const std::string& news) {
  if (kind == monitor::Report::Kind::kStop)
    return json::serialize(json::value{{"decision", "block"}, {"reason", news}});
  return json::serialize(
      json::value{{"hookSpecificOutput", {{"hookEventName", event}, {"additionalContext", news}}}});
}

}  // namespace garth::agents
