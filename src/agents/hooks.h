#pragma once

// The shape of hooks that Claude Code began and other agents took up.

#include <string>
#include <string_view>

#include <boost/json/object.hpp>

#include "agents/agent.h"
#include "monitor/account.h"
#include "net/json.h"

namespace garth::agents {

// The value of their "hooks" setting that runs `garth hook AGENT`.
json::object hooks_calling_garth(std::string_view agent);

std::string_view event_of_hook(const json::value& payload);
monitor::Report read_hook(const Agent& agent, const json::value& payload);

// For Agent::answer_to_hook.
std::string answer_to_hook(std::string_view event, monitor::Report::Kind kind, const std::string& news);

}  // namespace garth::agents
