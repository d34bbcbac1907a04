#include <array>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "agents/hooks.h"
#include "agents/json_settings.h"
#include "box/layout.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::agents {
namespace {

namespace json = boost::json;

struct Provider {
  std::string_view name;
  std::string_view key_start;
  const char* host;
  const char* header;
  const char* prefix;
};

// The first is the default, and comes before the one whose keys start with less.
constexpr auto kProviders = std::to_array<Provider>({
    {"anthropic", "sk-ant", "api.anthropic.com", "x-api-key", ""},
    {"openai", "sk-", "api.openai.com", "authorization", "Bearer "},
    {"google", "AIza", "generativelanguage.googleapis.com", "x-goog-api-key", ""},
});

// It has no hooks, but a plugin can stand in for them. The calls block, since a headless run exits as soon as
// its session is idle.
constexpr std::string_view kPlugin = R"(
import { spawnSync } from "node:child_process";

function hook(hook_event_name, session_id, more) {
  const input = JSON.stringify({ hook_event_name, session_id, cwd: process.cwd(), ...more });
  return spawnSync(garth, ["hook", "opencode"], { input, encoding: "utf8" }).stdout?.trim();
}

export const Garth = async () => {
  const subagents = new Map();
  const top = (id) => subagents.get(id) ?? id;
  const working = new Map();
  return {
    "chat.message": async ({ sessionID }, { parts }) => {
      if (subagents.has(sessionID) || parts.length === 0) return;
      working.set(sessionID, []);
      const prompt = parts.find((part) => part.type === "text" && !part.synthetic)?.text;
      const text = hook("UserPromptSubmit", sessionID, { prompt });
      const { id, messageID } = parts.at(-1);
      if (text) parts.push({ id: id + "n", messageID, sessionID, type: "text", synthetic: true, text });
    },
    "tool.execute.before": async ({ sessionID, tool, callID }, { args }) => {
      hook("PreToolUse", top(sessionID), { tool_name: tool, tool_use_id: callID, tool_input: args });
    },
    "tool.execute.after": async ({ sessionID, tool, callID, args }, result) => {
      const call = { tool_name: tool, tool_use_id: callID, tool_input: args, tool_response: result?.output };
      const news = hook("PostToolUse", top(sessionID), call);
      if (news && typeof result?.output === "string") result.output += "\n\n" + news;
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      if (working.has(sessionID)) working.get(sessionID).push(text);
    },
    event: async ({ event: { type, properties } }) => {
      const parent = type === "session.created" && properties.info.parentID;
      if (parent) subagents.set(properties.info.id, top(parent));
      const said = type === "session.idle" && working.get(properties.sessionID);
      if (said && working.delete(properties.sessionID))
        hook("Stop", properties.sessionID, { last_assistant_message: said.join("\n\n") });
    },
  };
};
)";

// All but `run`. They refuse the options of a conversation.
constexpr auto kSubcommands = std::to_array<std::string_view>(
    {"acp",    "agent",   "attach", "auth",      "completion", "db",     "debug", "export",
     "github", "import",  "mcp",    "models",    "plug",       "plugin", "pr",    "providers",
     "serve",  "session", "stats",  "uninstall", "upgrade",    "web"});

std::string variant_of(const credentials::Secret& secret) {
  const auto* found = std::ranges::find_if(
      kProviders, [&](const Provider& provider) { return secret.starts_with(provider.key_start); });
  return std::string((found == kProviders.end() ? kProviders.front() : *found).name);
}

// It has no variable, since each provider's is another agent's too.
config::InjectRule rule_for(const LoginFacts& facts) {
  const std::string& chosen = facts.settings.own.at("provider");
  const auto* provider =
      std::ranges::find(kProviders, chosen.empty() ? facts.variant.value_or("") : chosen, &Provider::name);
  if (provider == kProviders.end() && !chosen.empty())
    fail(R"(agents.opencode.provider must be "anthropic", "openai" or "google"; correct it in your config)");
  if (provider == kProviders.end()) provider = kProviders.begin();
  return {.name = "opencode",
          .hosts = {*config::Endpoint::parse(provider->host, config::kHttpsPort)},
          .slot = {.name = provider->header, .prefix = provider->prefix}};
}

std::string_view provider_of(const config::InjectRule& rule) {
  return std::ranges::find(kProviders, rule.slot.name, &Provider::header)->name;
}

Path folder_in(const Environment& environment) {
  return settings_folder_of(*find("opencode"), environment);
}

std::vector<McpServer> persons_servers(const Person& person,
                                       const std::function<std::string(const Path&)>& read) {
  json::object servers;
  for (const char* file : {"opencode.json", "opencode.jsonc"}) {
    json::value settings = parse_settings(read(folder_in(person.environment) / file));
    if (!settings.is_object()) continue;
    for (const auto& [name, server] : object_in(settings.get_object(), "mcp")) servers[name] = server;
  }
  return servers_in(json::object{{"mcp", servers}}, "mcp");
}

json::object entry_for(const McpServer& server) {
  if (server.command.empty()) return {{"type", "remote"}, {"url", server.url}};
  json::object entry{{"type", "local"},
                     {"command", json::array(server.command.begin(), server.command.end())}};
  for (const auto& [name, value] : server.environment) object_in(entry, "environment")[name] = value;
  return entry;
}

json::object settings_for(const Launch& launch) {
  const std::string_view provider = provider_of(launch.rule);
  const std::string plugin = fmt::format("const garth = \"{}\";{}", box::kHelperPath, kPlugin);
  json::object settings;
  // Or it would start with a free model on a host of its own.
  array_in(settings, "enabled_providers").emplace_back(provider);
  object_in(object_in(object_in(settings, "provider"), provider), "options")["apiKey"] =
      launch.rule.placeholder();
  array_in(settings, "instructions")
      .emplace_back(launch.hand_over("opencode-briefing.md", launch.briefing).native());
  array_in(settings, "plugin")
      .emplace_back("file://" + launch.hand_over("opencode-plugin.js", plugin).native());
  for (const McpServer& server : launch.servers) object_in(settings, "mcp")[server.name] = entry_for(server);
  lay_over(settings, launch.extra_settings);
  return settings;
}

// It fetches a library for plugins into its folder, unless it seems to be there, and every plugin waits for
// that.
void skip_plugin_library(const Launch& launch) {
  const Path folder = folder_in(launch.command.environment);
  if (launch.session.read_file(folder / "package-lock.json")) return;
  launch.session.write_file(folder / "node_modules/.keep", "");
  launch.session.write_file(folder / "package-lock.json",
                            R"({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})");
}

void prepare(Launch& launch) {
  skip_plugin_library(launch);

  Environment& environment = launch.command.environment;
  environment["OPENCODE_CONFIG_CONTENT"] = json::serialize(settings_for(launch));
  // Its program is read-only here, and its side traffic would only fill the log with refusals.
  for (const char* name :
       {"OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD"})
    environment.emplace(name, "1");

  const auto& argv = launch.command.argv;
  const bool is_subcommand = argv.size() > 1 && contains(kSubcommands, argv[1]);
  if (!is_subcommand && !launch.has_option({"--auto", "--no-auto"})) launch.add_arguments({"--auto=true"});
}

// An idle session can't be made to go on.
std::string answer_to_plugin(std::string_view /*event*/, monitor::Report::Kind kind,
                             const std::string& news) {
  return kind == monitor::Report::Kind::kStop ? "" : news;
}

}  // namespace

Agent opencode() {
  return {.name = "opencode",
          .title = "OpenCode",
          .package = "opencode-ai",
          .how_to_get_a_secret = "an Anthropic, OpenAI or Google API key",
          .own_keys = {"provider"},
          .settings_folder = ".config/opencode",
          .belongings = {{"instructions", "AGENTS.md"}, {"skills", "skills"}, {"commands", "commands"}},
          .answer_to_hook = answer_to_plugin,
          .variant_of = variant_of,
          .rule = rule_for,
          .persons_servers = persons_servers,
          .prepare = prepare};
}

}  // namespace garth::agents
