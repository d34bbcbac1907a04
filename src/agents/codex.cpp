#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "agents/hooks.h"
#include "agents/json_settings.h"
#include "box/layout.h"
#include "config/toml_text.h"
#include "credentials/kinds/chatgpt.h"
#include "sys/text.h"

namespace garth::agents {
namespace {

namespace json = boost::json;

constexpr const char* kSystemConfig = "codex.toml";
constexpr const char* kBypass = "--dangerously-bypass-approvals-and-sandbox";

Path folder_for(const Environment& environment) {
  return settings_folder_of(*find("codex"), environment);
}

config::InjectRule rule_for(const LoginFacts& facts) {
  config::InjectRule rule{.name = "codex",
                          .hosts = {*config::Endpoint::parse("api.openai.com", config::kHttpsPort)},
                          .slot = {.prefix = "Bearer "},
                          .env = "OPENAI_API_KEY"};
  if (facts.variant) return rule;
  const Path login_file = folder_for(facts.person.environment) / "auth.json";
  if (!credentials::has_chatgpt_login(login_file)) return rule;
  rule.hosts = {*config::Endpoint::parse("chatgpt.com", config::kHttpsPort)};
  // The same token would open the person's chats.
  rule.path_prefix = "/backend-api/codex";
  for (const std::string path : {"accounts/check", "config/bundle", "settings/user", "usage"})
    rule.more_prefixes.push_back("/backend-api/wham/" + path);
  rule.env.clear();
  rule.source = config::Source::kChatGpt;
  rule.login_file = login_file;
  return rule;
}

std::vector<McpServer> persons_servers(const Person& person,
                                       const std::function<std::string(const Path&)>& read) {
  const Path file = folder_for(person.environment) / "config.toml";
  return servers_in(parse_settings(config::toml_as_json(read(file), file)), "mcp_servers");
}

std::string as_toml(const json::value& value);

std::string as_toml_entries(const json::object& table, std::string_view separator) {
  std::string text;
  for (const auto& [key, value] : table) {
    if (!text.empty()) text += separator;
    text += config::toml_string(key) + " = " + as_toml(value);
  }
  return text;
}

std::string as_toml(const json::value& value) {
  if (value.is_string()) return config::toml_string(value.get_string());
  if (value.is_object()) return "{" + as_toml_entries(value.get_object(), ", ") + "}";
  if (!value.is_array()) return json::serialize(value);
  std::string text;
  for (const json::value& item : value.get_array()) text += (text.empty() ? "" : ", ") + as_toml(item);
  return "[" + text + "]";
}

json::object servers_of(const Launch& launch) {
  // Codex would pass on so few that a server could not trust the gateway.
  json::array inherited;
  for (const auto& variable : launch.command.environment) inherited.emplace_back(variable.first);
  json::object servers = servers_as_json(launch.servers);
  for (auto& entry : servers) {
    json::object& server = entry.value().as_object();
    server.erase("type");
    server["default_tools_approval_mode"] = "approve";
    if (server.contains("command")) server["env_vars"] = inherited;
  }
  return servers;
}

// Its lowest layer, so what the person picks inside wins. Only here do hooks need no review.
json::object system_config(const Launch& launch) {
  json::object settings{{"check_for_update_on_startup", false},
                        {"hooks", hooks_calling_garth("codex")},
                        {"mcp_servers", servers_of(launch)}};
  for (const char* name : {"analytics", "feedback"}) object_in(settings, name)["enabled"] = false;
  // The daemon would outlive the command, and the rest ask for what the switch does not open.
  for (const char* name : {"daemon_auto_start", "apps", "plugins", "api_key_model_discovery"})
    object_in(settings, "features")[name] = false;
  for (const Path& folder : {launch.checkout, launch.command.directory})
    object_in(object_in(settings, "projects"), folder.native())["trust_level"] = "trusted";
  if (const json::value* hooks = launch.extra_settings.if_contains("hooks"))
    lay_over(settings, json::object{{"hooks", *hooks}});
  return settings;
}

void add_overrides(const Launch& launch) {
  json::object settings = launch.extra_settings;
  settings.erase("hooks");
  json::value& instructions = settings["developer_instructions"];
  instructions = instructions.is_string() ? launch.briefing + "\n\n" + std::string(instructions.get_string())
                                          : launch.briefing;
  for (const auto& [key, value] : settings)
    launch.add_arguments({"-c", std::string(key) + "=" + as_toml(value)});
}

bool is_mode_chosen(const Launch& launch) {
  const auto is_set = [&](const std::string& key) {
    const auto sets_it = [&](std::string_view word) {
      for (const std::string_view option : {"--config=", "-c"}) {
        if (word.starts_with(option)) word.remove_prefix(option.size());
      }
      return word.contains('=') && trimmed(word.substr(0, word.find('='))) == key;
    };
    return launch.extra_settings.contains(key) || std::ranges::any_of(launch.command.argv, sets_it);
  };
  return is_set("sandbox_mode") || is_set("approval_policy") || is_set("default_permissions") ||
         launch.has_option({"-s", "--sandbox", "-a", "--ask-for-approval", "--approve-for-me", "--full-auto",
                            "--yolo", kBypass});
}

// Only `codex exec` takes a key from a variable.
void log_in(const Launch& launch) {
  const config::InjectRule& rule = launch.rule;
  const std::string login =
      rule.source == config::Source::kChatGpt
          ? credentials::stand_in_for_chatgpt_login(rule)
          : json::serialize(json::object{{"auth_mode", "apikey"}, {"OPENAI_API_KEY", rule.placeholder()}});
  const Path file = folder_for(launch.command.environment) / "auth.json";
  if (launch.session.read_file(file) != login) launch.session.write_file(file, login);
  launch.command.environment.erase("CODEX_API_KEY");
}

void prepare(Launch& launch) {
  log_in(launch);
  launch.hand_over(kSystemConfig, as_toml_entries(system_config(launch), "\n") + "\n");
  if (!is_mode_chosen(launch)) launch.add_arguments({kBypass});
  add_overrides(launch);
}

}  // namespace

Agent codex() {
  return {
      .name = "codex",
      .title = "Codex",
      .package = "@openai/codex",
      .how_to_get_a_secret = "an OpenAI API key; or, for a ChatGPT plan, store none and run `codex login`",
      .settings_folder = ".codex",
      .settings_variable = "CODEX_HOME",
      .belongings = {{"instructions", "AGENTS.md"}, {"skills", "skills"}, {"commands", "prompts"}},
      .sessions_folder = "sessions",
      .resume_flag = "resume",
      .system_files = {{"/etc/codex/config.toml", box::Link{Path(box::kHandoverFolder) / kSystemConfig}}},
      .answer_to_hook = answer_to_hook,
      .variant_of = [](const credentials::Secret&) { return std::string("key"); },
      .rule = rule_for,
      .persons_servers = persons_servers,
      .prepare = prepare};
}

}  // namespace garth::agents
