#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "box/plan.h"
#include "credentials/secret.h"
#include "monitor/account.h"

namespace garth::agents {

struct Launch;
struct McpServer;

// The host's side, where the person's own copy of an agent keeps its things.
struct Person {
  const Environment& environment;
  const sys::Folders& folders;
};

// Decides how an agent logs in.
struct LoginFacts {
  const Person& person;
  const config::AgentSettings& settings;
  std::optional<std::string_view> variant;  // Of the stored secret, if there is one.
};

// A file or folder in an agent's settings folder that `bring` can name.
struct Belonging {
  std::string_view kind;
  std::string_view path;
};

// All that garth knows of one coding agent.
struct Agent {
  // Of its command, its program, its secret and its switch.
  std::string_view name;
  std::string_view title;
  std::string_view package;  // On npm.
  std::string_view how_to_get_a_secret;

  // Keys of its table in config, beyond those that every agent has. Only the person may set them.
  std::vector<std::string_view> own_keys;

  // Its folder under a home, which has `skills`, and the variable that moves that, if any.
  std::string_view settings_folder;
  std::string_view settings_variable;
  std::vector<Belonging> belongings;

  // Where in that folder the sessions are. Empty: they can't be archived.
  std::string_view sessions_folder;
  std::string_view resume_flag;

  // Whether that name in its sessions folder is for sessions started at the top of the checkout. Null: any
  // is.
  bool (*is_sessions_of)(std::string_view name, const Path& checkout) = nullptr;

  // Files and links outside the box's home, and so read-only. Each costs every box's start a little.
  std::vector<box::Step> system_files;

  // What `garth hook NAME` must print for the agent to hear `news`. Empty if this hook can't tell it.
  std::string (*answer_to_hook)(std::string_view event, monitor::Report::Kind kind,
                                const std::string& news) = nullptr;

  // Which of its kinds of secret this is, and how its model's API takes that kind. `rule` runs at each start
  // of any box, and throws if its own keys make no sense.
  std::string (*variant_of)(const credentials::Secret& secret) = nullptr;
  config::InjectRule (*rule)(const LoginFacts& facts) = nullptr;

  // As the person has them on the host, secrets and all. `read` gives the text of one of their files, or "".
  std::vector<McpServer> (*persons_servers)(const Person& person,
                                            const std::function<std::string(const Path&)>& read) = nullptr;

  // Answers its first-run questions in the box's home, and completes the command.
  void (*prepare)(Launch& launch) = nullptr;
};

std::span<const Agent> all();

// Null when there is none of that name.
const Agent* find(std::string_view name);

// Its settings folder, for someone with this environment.
Path settings_folder_of(const Agent& agent, const Environment& environment);

Agent claude();
Agent codex();
Agent gemini();
Agent opencode();

}  // namespace garth::agents
