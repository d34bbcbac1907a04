#pragma once

// A mark names one process, and no later one with its pid.

#include <sys/types.h>

#include <string>
#include <string_view>

namespace garth::sys {

// Empty if there is no such process.
std::string mark_of_process(pid_t pid);

// Of the nearest process above `pid` that is no shell: the agent that ran a hook.
std::string mark_of_caller(pid_t pid);

bool is_running(std::string_view mark);

// The process at the other end of a Unix socket, or 0.
pid_t peer_process(int socket);

}  // namespace garth::sys
