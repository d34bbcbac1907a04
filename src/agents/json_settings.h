#pragma once

#include <functional>

#include <boost/json/object.hpp>

#include "agents/launch.h"
#include "sessions/settings_text.h"

namespace garth::agents {

using sessions::parse_settings;

// Lets `edit` change one of an agent's JSON files in the box. The file is written only if it did, since a
// running agent may be rewriting it too. One that is not a JSON object is kept beside the new one.
void edit_json(const box::Session& session, const Path& path,
               const std::function<void(boost::json::object&)>& edit);

// The member of that name, made so if it is missing or something else.
boost::json::object& object_in(boost::json::object& parent, std::string_view name);
boost::json::array& array_in(boost::json::object& parent, std::string_view name);

// Objects merge by key and lists add; anything else in `upper` replaces.
void lay_over(boost::json::object& lower, const boost::json::object& upper);

// The servers under `key`, in any of the four agents' spellings. Those that are turned off are left out.
std::vector<McpServer> servers_in(const boost::json::value& settings, std::string_view key);

// By name, each as {command, args, env} or {type, url}.
boost::json::object servers_as_json(const std::vector<McpServer>& servers);

}  // namespace garth::agents
