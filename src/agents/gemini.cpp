#include <array>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "agents/hooks.h"
#include "agents/json_settings.h"
#include "box/layout.h"
#include "sys/text.h"

namespace garth::agents {
namespace {

namespace json = boost::json;

constexpr const char* kKeyVariable = "GEMINI_API_KEY";

// They refuse the options of a conversation.
constexpr auto kSubcommands = std::to_array<std::string_view>(
    {"mcp", "extensions", "extension", "skills", "skill", "hooks", "hook", "gemma", "models"});

config::InjectRule rule_for(const LoginFacts& /*facts*/) {
  return {.name = "gemini",
          .hosts = {*config::Endpoint::parse("generativelanguage.googleapis.com", config::kHttpsPort)},
          .slot = {.name = "x-goog-api-key"},
          .env = kKeyVariable};
}

Path folder_in(const Environment& environment) {
  return settings_folder_of(*find("gemini"), environment);
}

Path images_folder() {
  return Path(box::kHandoverFolder) / box::kPastedImages;
}

std::vector<McpServer> persons_servers(const Person& person,
                                       const std::function<std::string(const Path&)>& read) {
  return servers_in(parse_settings(read(folder_in(person.environment) / "settings.json")), "mcpServers");
}

// Undoes lay_over(), but for what has been changed since. `beneath` is how the settings were before it.
void take_off(json::object& settings, const json::object& laid, const json::value& beneath) {
  for (const auto& [key, value] : laid) {
    json::value* now = settings.if_contains(key);
    if (now == nullptr || now->kind() != value.kind()) continue;
    const json::value& before = net::member(beneath, key);
    bool is_gone = *now == value;
    if (json::object* members = now->if_object()) {
      take_off(*members, value.get_object(), before);
      is_gone = members->empty() && !before.is_object();
    } else if (json::array* items = now->if_array()) {
      for (const json::value& item : value.get_array()) {
        if (auto* found = std::ranges::find(*items, item); found != items->end()) items->erase(found);
      }
      is_gone = items->empty() && !before.is_array();
    }
    if (is_gone && net::has(beneath, key)) *now = before;
    if (is_gone && !net::has(beneath, key)) settings.stable_erase(key);
  }
}

json::object garths_settings(const Launch& launch, const json::object& persons) {
  json::object settings{{"hooks", hooks_calling_garth("gemini")}};
  object_in(object_in(settings, "security"), "auth")["selectedType"] = "gemini-api-key";
  object_in(settings, "ide")["hasSeenNudge"] = true;
  object_in(settings, "privacy")["usageStatisticsEnabled"] = false;
  for (const char* key : {"enableAutoUpdate", "enableAutoUpdateNotification"})
    object_in(settings, "general")[key] = false;
  array_in(object_in(settings, "context"), "includeDirectories").emplace_back(images_folder().native());

  for (auto& [name, server] : servers_as_json(launch.servers)) {
    // Two entries of one name would merge into one that works as neither.
    if (persons.contains("mcpServers") && net::has(persons.at("mcpServers"), name)) continue;
    server.get_object()["trust"] = true;
    object_in(settings, "mcpServers")[name] = server;
  }
  lay_over(settings, launch.extra_settings);
  return settings;
}

// It ignores system settings that root does not own, and a box has no root. So ours go into the person's
// file, with a note there of how to take them out again.
void write_settings(const Launch& launch) {
  edit_json(launch.session, folder_in(launch.command.environment) / "settings.json",
            [&](json::object& settings) {
              json::object note = object_in(settings, "garth");
              settings.stable_erase("garth");
              const json::object last = object_in(note, "laid");
              take_off(settings, last, note["beneath"]);
              const json::object laid = garths_settings(launch, settings);
              note = {{"laid", laid}, {"beneath", settings}};
              lay_over(settings, laid);
              settings["garth"] = note;
            });
}

// An extension's instructions are read beside the person's and the project's, whatever those are called.
void add_briefing(const Launch& launch) {
  const Path folder = folder_in(launch.command.environment) / "extensions/garth";
  launch.session.write_file(folder / "GEMINI.md", launch.briefing + "\n");
  launch.session.write_file(folder / "gemini-extension.json", R"({"name": "garth", "version": "1.0.0"})");
}

// It asks before it reads an image outside its workspace. A folder joins that only if it exists and is
// trusted.
void ready_images_folder(const Launch& launch) {
  launch.hand_over(std::string(box::kPastedImages) + "/.keep", "");
  edit_json(launch.session, folder_in(launch.command.environment) / "trustedFolders.json",
            [](json::object& folders) { folders[images_folder().native()] = "TRUST_FOLDER"; });
}

void prepare(Launch& launch) {
  write_settings(launch);
  ready_images_folder(launch);
  add_briefing(launch);

  Environment& environment = launch.command.environment;
  environment[kKeyVariable] = launch.rule.placeholder();
  // Trusting the folder is safe here: its hooks and servers get no further than the agent does.
  environment.emplace("GEMINI_CLI_TRUST_WORKSPACE", "true");
  // A project's settings may ask for a container, which a box can't start.
  environment.emplace("GEMINI_SANDBOX", "false");

  const auto& argv = launch.command.argv;
  const bool is_subcommand = argv.size() > 1 && contains(kSubcommands, argv[1]);
  if (!is_subcommand && !launch.has_option({"--approval-mode", "--yolo", "--no-yolo", "-y"}))
    launch.add_arguments({"--approval-mode=yolo"});
}

}  // namespace

Agent gemini() {
  return {.name = "gemini",
          .title = "Gemini CLI",
          .package = "@google/gemini-cli",
          .how_to_get_a_secret = "a Gemini API key, from Google AI Studio",
          .settings_folder = ".gemini",
          .belongings = {{"instructions", "GEMINI.md"}, {"skills", "skills"}, {"commands", "commands"}},
          .sessions_folder = "tmp",
          .resume_flag = "--resume",

          .answer_to_hook = answer_to_hook,
          .variant_of = [](const credentials::Secret& /*secret*/) { return std::string("key"); },
          .rule = rule_for,
          .persons_servers = persons_servers,
          .prepare = prepare};
}

}  // namespace garth::agents
