#include "sessions/harness.h"

#include <algorithm>

#include "net/digest.h"
#include "spool/job.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

using enum Meaning;

std::vector<Hook> usual_and(std::vector<Hook> hooks) {
  hooks.insert(hooks.begin(), {{"SessionStart", kStart},
                               {"UserPromptSubmit", kPrompt},
                               {"PreToolUse", kCall},
                               {"PostToolUse", kResult},
                               {"PermissionRequest", kPermission},
                               {"Stop", kStop},
                               {"SessionEnd", kEnd}});
  return hooks;
}

std::vector<Harness> make_harnesses() {
  const std::vector<Hook> shared{{"Interrupt", kInterrupt},
                                 {"SubagentStart", kSubagentStart},
                                 {"SubagentStop", kSubagentStop},
                                 {"PreCompact", kCompaction},
                                 {"PostCompact", kCompaction, false}};
  Harness claude{kClaude, "claude", usual_and(shared)};
  claude.hooks.insert(
      claude.hooks.end(),
      {{"PostToolUseFailure", kFailure}, {"Notification", kNotice}, {"StopFailure", kStopFailure}});
  Harness codex{kCodex, "codex", usual_and(shared)};
  codex.hooks.push_back({"notify", kStop, false});
  return {claude,
          codex,
          {kGemini,
           "gemini",
           {{"SessionStart", kStart},
            {"BeforeAgent", kPrompt},
            {"BeforeTool", kCall},
            {"AfterTool", kResult},
            {"Notification", kNotice},
            {"AfterAgent", kStop},
            // It fires "auto" before every call of the model, whether or not it compresses.
            {"PreCompress", kCompaction, true, "manual"},
            {"SessionEnd", kEnd}}},
          {kAntigravity,
           "",
           {{"PreInvocation", kModelCall},
            {"PostInvocation", kBeat},
            {"PreToolUse", kCall, false},  // Its answer would have to decide.
            {"PostToolUse", kResult, true, "*"},
            {"Stop", kStop}}},
          // One event that it does not know turns off all of its hooks.
          {kDevin, "", usual_and({{"PostCompaction", kCompaction}})},
          // Through the plugin that a box gives it.
          {"opencode", "opencode", usual_and({})}};
}

std::int64_t timeout_for(const Harness& harness, const Hook& hook) {
  const spool::Job job{.harness = std::string(harness.name), .event = std::string(hook.event)};
  std::int64_t seconds = job.can_be_answered() ? 130 : 10;
  if (harness.name == kCodex && (hook.meaning == kEnd || hook.meaning == kInterrupt))
    seconds = 3;  // Its most.
  return harness.name == kGemini ? seconds * 1000 : seconds;
}

}  // namespace

const Hook* Harness::hook(std::string_view event) const {
  const auto found = std::ranges::find(hooks, event, &Hook::event);
  return found == hooks.end() ? nullptr : &*found;
}

json::object Harness::hooks_setting(const std::function<std::string(std::string_view event)>& command_for,
                                    bool timeouts) const {
  json::object setting;
  for (const Hook& hook : hooks) {
    if (!hook.is_installed) continue;
    json::object entry{{"type", "command"}, {"command", command_for(hook.event)}};
    if (timeouts) entry["timeout"] = timeout_for(*this, hook);
    json::object group;
    net::put_text(group, "matcher", hook.matcher);
    group["hooks"].emplace_array().emplace_back(entry);
    setting[hook.event].emplace_array().emplace_back(name == kAntigravity && hook.matcher.empty() ? entry
                                                                                                  : group);
  }
  return setting;
}

std::span<const Harness> harnesses() {
  static const std::vector<Harness> kHarnesses = make_harnesses();
  return kHarnesses;
}

const Harness* find_harness(std::string_view name) {
  const auto all = harnesses();
  const auto found = std::ranges::find(all, name, &Harness::name);
  return found == all.end() ? nullptr : &*found;
}

const Harness* harness_of_agent(std::string_view agent) {
  const auto all = harnesses();
  const auto found = std::ranges::find(all, agent, &Harness::agent);
  return found == all.end() || agent.empty() ? nullptr : &*found;
}

bool is_session_id(std::string_view text) {
  return text.size() <= 128 && is_word(text, "._:-");
}

bool is_uuid(std::string_view text) {
  const std::string lower = lowercase(text);
  return lower.find_first_not_of("0123456789abcdef-") == std::string::npos &&
         std::ranges::equal(split(lower, '-'), std::array<std::size_t, 5>{8, 4, 4, 4, 12}, {},
                            &std::string_view::size);
}

std::optional<Reference> Reference::parse(std::string_view text) {
  const auto colon = text.find(':');
  const std::string_view harness = text.substr(0, colon);
  if (colon > 40 || !is_word(harness, "-") || harness != lowercase(harness) || harness.front() < 'a' ||
      !is_session_id(text.substr(colon + 1)))
    return std::nullopt;
  return Reference{std::string(harness), std::string(text.substr(colon + 1))};
}

std::string Reference::short_id() const {
  return net::sha256_hex("sessionpipe.session:" + text()).substr(0, 8);
}

}  // namespace garth::sessions
