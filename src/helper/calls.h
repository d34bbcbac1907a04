#pragma once

// Calls from inside a box to its supervisor.

#include <string>
#include <string_view>
#include <vector>

namespace garth::helper {

// Never fails, and prints only what the supervisor has for the agent.
void pass_on_hook(std::string_view agent) noexcept;

// These return the exit status.
int request_host(const std::vector<std::string>& words);
int print_status();
int wait_for_message(const std::vector<std::string>& words);

// Joins the standard streams to the host tools' server.
int relay_mcp();

}  // namespace garth::helper
