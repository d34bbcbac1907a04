#include "agents/json_settings.h"

#include <boost/json/serialize.hpp>

#include "net/json.h"
#include "sys/text.h"

namespace garth::agents {

namespace json = boost::json;

namespace {

void add_texts(const json::value* value, std::vector<std::string>& texts) {
  if (value != nullptr && value->is_string()) texts.emplace_back(value->get_string());
  if (value == nullptr || !value->is_array()) return;
  for (const json::value& item : value->get_array()) add_texts(&item, texts);
}

bool is_turned_off(const json::object& entry) {
  const json::value* enabled = entry.if_contains("enabled");
  const json::value* disabled = entry.if_contains("disabled");
  return (enabled != nullptr && *enabled == false) || (disabled != nullptr && *disabled == true);
}

}  // namespace

void edit_json(const box::Session& session, const Path& path,
               const std::function<void(json::object&)>& edit) {
  const auto text = session.read_file(path);
  json::value before = parse_settings(text.value_or("{}"));
  if (!before.is_object()) {
    session.write_file(path.native() + ".unreadable", text.value_or(""));
    before = json::object();
  }
  json::object after = before.as_object();
  edit(after);
  if (after != before.as_object()) session.write_file(path, json::serialize(after) + "\n");
}

json::object& object_in(json::object& parent, std::string_view name) {
  json::value& member = parent[name];
  return member.is_object() ? member.get_object() : member.emplace_object();
}

json::array& array_in(json::object& parent, std::string_view name) {
  json::value& member = parent[name];
  return member.is_array() ? member.get_array() : member.emplace_array();
}

void lay_over(json::object& lower, const json::object& upper) {
  for (const auto& [key, value] : upper) {
    if (value.is_object()) {
      lay_over(object_in(lower, key), value.get_object());
    } else if (value.is_array()) {
      for (const json::value& item : value.get_array()) array_in(lower, key).push_back(item);
    } else {
      lower[key] = value;
    }
  }
}

std::vector<McpServer> servers_in(const json::value& settings, std::string_view key) {
  std::vector<McpServer> servers;
  const json::value* table = settings.is_object() ? settings.get_object().if_contains(key) : nullptr;
  if (table == nullptr || !table->is_object()) return servers;
  for (const auto& [name, value] : table->get_object()) {
    if (!value.is_object() || is_turned_off(value.get_object())) continue;
    const json::object& entry = value.get_object();
    McpServer server{.name = name, .is_sse = net::text_at(value, "type") == "sse"};
    for (const char* part : {"command", "args"}) add_texts(entry.if_contains(part), server.command);
    server.url = net::text_at(value, entry.contains("httpUrl") ? "httpUrl" : "url");
    for (const char* spelling : {"env", "environment"}) {
      const json::value* variables = entry.if_contains(spelling);
      if (variables == nullptr || !variables->is_object()) continue;
      for (const auto& variable : variables->get_object())
        server.environment.emplace(variable.key(), net::text_at(*variables, variable.key()));
    }
    std::vector<std::string> inherited;
    add_texts(entry.if_contains("env_vars"), inherited);
    for (const auto& variable : inherited) server.environment.emplace(variable, "");
    if (!server.command.empty() || !server.url.empty()) servers.push_back(std::move(server));
  }
  return servers;
}

json::object servers_as_json(const std::vector<McpServer>& servers) {
  json::object table;
  for (const McpServer& server : servers) {
    json::object& entry = object_in(table, server.name);
    if (server.command.empty()) {
      entry = {{"type", server.is_sse ? "sse" : "http"}, {"url", server.url}};
      continue;
    }
    entry["command"] = server.command.front();
    entry["args"] = json::array(server.command.begin() + 1, server.command.end());
    for (const auto& [name, value] : server.environment) object_in(entry, "env")[name] = value;
  }
  return table;
}

}  // namespace garth::agents
