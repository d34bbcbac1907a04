#pragma once

// What is known of a session beyond its hooks' payloads.

#include <optional>

#include "sessions/home.h"
#include "sessions/session.h"

namespace garth::sessions {

struct Account {
  std::string id;
  std::string email;  // These two are only for a receiver that is paired.
  std::string name;
};

// Empty for Anthropic's own API.
std::optional<Account> account_of_endpoint(std::string_view url);
std::optional<Account> claude_account(const Home& home, const Path& settings_folder);

// The settings folder that has the session's transcript. Empty if it has none, or is of another agent.
Path settings_folder_of(const Session& session);

// Its repository, branch and account, and Claude Code's name and link for it.
json::object look_up_facts(const Home& home, const Session& session);

// How many running processes have the session open, by Claude Code's own list.
std::ptrdiff_t count_open_in_claude(const Home& home, const Session& session);

// Higher for a better source, and 0 for none.
int rank_of_title(std::string_view source);

// Adds what is not empty. A title never gives way to one from a worse source.
void merge_facts(json::object& facts, const json::object& more);

// With "~" for the home.
std::string tilded(const Path& path, const sys::Folders& folders);

}  // namespace garth::sessions
