#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <boost/url/parse.hpp>

#include "agents/hooks.h"
#include "agents/json_settings.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::agents {
namespace {

namespace json = boost::json;

constexpr const char* kKeyVariable = "ANTHROPIC_API_KEY";
constexpr const char* kBearerVariable = "ANTHROPIC_AUTH_TOKEN";
constexpr const char* kTokenVariable = "CLAUDE_CODE_OAUTH_TOKEN";

// The path with a '-' for each UTF-16 unit that is no ASCII letter or digit. A long one is cut, and given a
// hash.
bool is_sessions_of(std::string_view name, const Path& checkout) {
  constexpr std::size_t kLongest = 200;
  std::string slug;
  for (const char c : checkout.native()) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_ascii_alnum(c)) {
      slug += c;
    } else if (byte < 0x80 || byte >= 0xc0) {
      slug.append(byte >= 0xf0 ? 2 : 1, '-');
    }
  }
  if (slug.size() <= kLongest) return name == slug;
  return name.size() > kLongest && name.substr(0, kLongest) == std::string_view(slug).substr(0, kLongest) &&
         name[kLongest] == '-';
}

std::string variant_of(const credentials::Secret& secret) {
  return secret.starts_with("sk-ant-oat") ? "subscription" : "key";
}

void aim_at_endpoint(config::InjectRule& rule, const std::string& endpoint) {
  const auto url = boost::urls::parse_absolute_uri(endpoint);
  const auto host =
      config::Endpoint::parse(url ? std::string(url->encoded_host_and_port()) : "", config::kHttpsPort);
  if (!host || url->scheme_id() != boost::urls::scheme::https || url->has_userinfo() || url->has_query())
    fail("agents.claude.endpoint must be an https URL with no login or query; correct it in your config");
  rule.hosts = {*host};
  rule.path_prefix = std::string(url->encoded_path());
}

config::InjectRule rule_for(const LoginFacts& facts) {
  const std::string& endpoint = facts.settings.own.at("endpoint");
  const std::string header = lowercase(facts.settings.own.at("header"));
  if (!header.empty() && header != "authorization" && header != "x-api-key")
    fail(R"(agents.claude.header must be "authorization" or "x-api-key"; correct it in your config)");
  config::InjectRule rule{.name = "claude",
                          .hosts = {*config::Endpoint::parse("api.anthropic.com", config::kHttpsPort)},
                          .slot = {.prefix = "Bearer "},
                          .env = facts.variant == "subscription" ? kTokenVariable : kBearerVariable};
  if (!endpoint.empty()) aim_at_endpoint(rule, endpoint);
  if (facts.variant != "subscription" && (header.empty() ? endpoint.empty() : header == "x-api-key")) {
    rule.slot = {.name = "x-api-key"};
    rule.env = kKeyVariable;
  }
  return rule;
}

Path state_file(const Environment& environment) {
  const Path moved = sys::variable(environment, "CLAUDE_CONFIG_DIR");
  return (moved.is_absolute() ? moved : Path(sys::variable(environment, "HOME"))) / ".claude.json";
}

std::vector<McpServer> persons_servers(const Person& person,
                                       const std::function<std::string(const Path&)>& read) {
  return servers_in(parse_settings(read(state_file(person.environment))), "mcpServers");
}

// Trusting the folder is safe here: its hooks and servers get no further than the agent does.
void answer_first_run_questions(const Launch& launch) {
  const Environment& environment = launch.command.environment;
  edit_json(launch.session, state_file(environment), [&](json::object& state) {
    state["hasCompletedOnboarding"] = true;
    for (const Path& folder : {launch.checkout, launch.command.directory}) {
      object_in(object_in(state, "projects"), folder.native())["hasTrustDialogAccepted"] = true;
    }
    constexpr std::size_t kRememberedLength = 20;
    const std::string placeholder = launch.rule.placeholder();
    const json::value remembered(placeholder.substr(placeholder.size() - kRememberedLength));
    json::array& approved = array_in(object_in(state, "customApiKeyResponses"), "approved");
    if (!contains(approved, remembered)) approved.push_back(remembered);
  });
  edit_json(launch.session, settings_folder_of(*find("claude"), environment) / "settings.json",
            [](json::object& settings) {
              settings["skipDangerousModePermissionPrompt"] = true;
              settings.emplace("enableAllProjectMcpServers", true);
              settings.emplace("theme", "auto");
            });
}

// It heeds only the last of these options, so the person's own is joined to ours.
void add_briefing(const Launch& launch) {
  const std::string option = "--append-system-prompt";
  auto& argv = launch.command.argv;
  for (std::size_t at = 1; at < argv.size() && argv[at] != "--"; ++at) {
    const bool is_joined = argv[at].starts_with(option + "=");
    if (!is_joined && argv[at - 1] != option) continue;
    argv[at].insert(is_joined ? option.size() + 1 : 0, launch.briefing + "\n\n");
    return;
  }
  if (!launch.has_option({"--append-system-prompt-file"}))
    launch.add_arguments({option + "=" + launch.briefing});
}

void prepare(Launch& launch) {
  answer_first_run_questions(launch);

  // Claude Code prefers some of these to others, and they may be another rule's.
  Environment& environment = launch.command.environment;
  for (const char* name : {kKeyVariable, kBearerVariable}) environment.erase(name);
  environment[launch.rule.env] = launch.rule.placeholder();
  if (const std::string& endpoint = launch.settings.own.at("endpoint"); !endpoint.empty())
    environment["ANTHROPIC_BASE_URL"] = endpoint;
  // Its program is read-only here, and its side traffic would only fill the log with refusals.
  for (const char* name : {"DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
                           "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"})
    environment.emplace(name, "1");

  add_briefing(launch);
  if (!launch.extra_settings.empty())
    launch.add_arguments({"--settings=" + json::serialize(launch.extra_settings)});
  if (!launch.servers.empty()) {
    json::object servers = servers_as_json(launch.servers);
    // Or the model would have to search for the tools first.
    if (servers.contains("garth")) object_in(servers, "garth")["alwaysLoad"] = true;
    launch.add_arguments({"--mcp-config=" + json::serialize(json::object{{"mcpServers", servers}})});
  }
  if (!launch.has_option({"--permission-mode"})) launch.add_arguments({"--dangerously-skip-permissions"});
}

}  // namespace

Agent claude() {
  const json::object settings{{"hooks", hooks_calling_garth("claude")}};
  return {.name = "claude",
          .title = "Claude Code",
          .package = "@anthropic-ai/claude-code",
          .how_to_get_a_secret =
              "an Anthropic API key, or the token that `claude setup-token` prints for a subscription",
          .own_keys = {"endpoint", "header"},
          .settings_folder = ".claude",
          .settings_variable = "CLAUDE_CONFIG_DIR",
          .belongings = {{"instructions", "CLAUDE.md"},
                         {"instructions", "rules"},
                         {"skills", "skills"},
                         {"commands", "commands"},
                         {"commands", "agents"}},
          .sessions_folder = "projects",
          .resume_flag = "--resume",
          .is_sessions_of = is_sessions_of,
          .system_files = {{"/etc/claude-code/managed-settings.json", box::File{json::serialize(settings)}}},

          .answer_to_hook = answer_to_hook,
          .variant_of = variant_of,
          .rule = rule_for,
          .persons_servers = persons_servers,
          .prepare = prepare};
}

}  // namespace garth::agents
