#pragma once

// The agents that commands can run, and how.

#include <functional>
#include <map>

#include "control/settings.h"
#include "sessions/home.h"
#include "sys/child.h"

namespace garth::control {

enum class Dialect : std::uint8_t { kClaude, kCodex, kAntigravity, kAcp };

struct Drivable {
  std::string_view harness;
  std::string_view command;
  Dialect dialect = Dialect::kAcp;
};

// Null for a harness that garth can't run.
const Drivable* find_drivable(std::string_view harness);

constexpr std::string_view kInherit = "inherit";

// One process of an agent.
struct Launch {
  const Drivable* agent = nullptr;
  Path folder;
  bool is_boxed = true;
  std::string level;
  std::string model;
  std::string resumed;  // The agent's own id of the session to go on with.
  std::string new_id;   // For Claude Code: of a new session, or with `resumed` of its copy.
  Path settings_folder;
  std::vector<std::string> tools;
  std::string text;  // The first message.
};

class Catalog {
 public:
  struct Host {
    const Environment& environment;
    const sys::Folders& folders;
    Path garth;
    std::function<bool(const Path&)> is_trusted;
    std::function<bool(std::string_view agent)> is_set_up_for_boxes;
  };

  explicit Catalog(Host host) : host_(std::move(host)) {}

  const Host& host() const { return host_; }

  // In the order in which they are advertised.
  std::vector<const Drivable*> installed() const;
  bool is_installed(const Drivable& agent) const;

  // Those that a start may name.
  std::vector<std::string_view> levels(const Drivable& agent, const Settings& settings);
  std::string usual_level(const Drivable& agent, const Settings& settings);

  // For a later run of a session that began at `recorded`, which may be empty.
  std::string level_now(const Drivable& agent, const Settings& settings, const std::string& recorded);

  // Throws if the agent is not to be had there. Its directory is left to the caller.
  sys::Invocation invocation(const Launch& launch);

 private:
  Environment environment() const;
  std::optional<Path> program_on_host(const Drivable& agent) const;
  bool host_claude_has(std::string_view mode);
  std::vector<std::string> claudes_arguments(const Launch& launch);

  Host host_;
  std::string claude_signature_;
  std::string claude_help_;
};

}  // namespace garth::control
