#pragma once

// The agents whose hooks garth reads, under sessionpipe's names for them.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "net/json.h"

namespace garth::sessions {

constexpr std::string_view kClaude = "claude-code";
constexpr std::string_view kCodex = "codex";
constexpr std::string_view kGemini = "gemini-cli";
constexpr std::string_view kAntigravity = "antigravity";
constexpr std::string_view kDevin = "devin";

enum class Meaning : std::uint8_t {
  kStart,
  kPrompt,
  kCall,
  kResult,
  kFailure,
  kPermission,
  kNotice,
  kStop,
  kStopFailure,
  kInterrupt,
  kSubagentStart,
  kSubagentStop,
  kCompaction,
  kEnd,
  kModelCall,
  kBeat,
};

struct Hook {
  std::string_view event;
  Meaning meaning;
  bool is_installed = true;
  std::string_view matcher;
};

struct Harness {
  std::string_view name;
  std::string_view agent;  // The command that runs it in a box, if any.
  std::vector<Hook> hooks;

  // Null for an event that means nothing to garth.
  const Hook* hook(std::string_view event) const;

  // Its "hooks" setting. Without `timeouts`, the agent's own hold.
  json::object hooks_setting(const std::function<std::string(std::string_view event)>& command_for,
                             bool timeouts) const;
};

std::span<const Harness> harnesses();

// Null when there is none.
const Harness* find_harness(std::string_view name);
const Harness* harness_of_agent(std::string_view agent);

bool is_session_id(std::string_view text);
bool is_uuid(std::string_view text);

// HARNESS:ID.
struct Reference {
  std::string harness;
  std::string id;

  static std::optional<Reference> parse(std::string_view text);
  std::string text() const { return harness + ":" + id; }

  // What people are shown.
  std::string short_id() const;

  auto operator<=>(const Reference&) const = default;
};

}  // namespace garth::sessions
