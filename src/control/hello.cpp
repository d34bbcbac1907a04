#include "control/hello.h"

#include <algorithm>

#include "sessions/facts.h"
#include "sessions/scrub.h"
#include "sessions/sink.h"
#include "sys/unicode.h"
#include "sys/version.h"

namespace garth::control {
namespace {

constexpr std::size_t kMostHarnesses = 20;
constexpr std::size_t kMostListed = 50;

json::array codexs_models(const sessions::Home& home) {
  json::array models;
  const json::value cache = net::parse_loose_json(home.read(home.codex_folder() / "models_cache.json"));
  for (const json::value& model : net::items_at(cache, "models")) {
    if (net::text_at(model, "visibility") == "list" && !net::text_at(model, "slug").empty() &&
        models.size() < kMostListed)
      models.emplace_back(net::text_at(model, "slug"));
  }
  return models;
}

json::array accounts_in(const sessions::Home& home) {
  json::array accounts;
  for (const Path& folder : home.claude_folders()) {
    const auto account = sessions::claude_account(home, folder);
    if (!account || accounts.size() == kMostHarnesses) continue;
    json::object entry{{"harness", sessions::kClaude}, {"id", account->id}};
    net::put_text(entry, "email", account->email);
    net::put_text(entry, "name", account->name);
    if (std::ranges::count(accounts, json::value(entry)) == 0) accounts.emplace_back(std::move(entry));
  }
  return accounts;
}

}  // namespace

json::object describe_machine(sessions::Store& store, Catalog& catalog, const Settings& settings,
                              bool is_for_garth) {
  const sessions::Home home(catalog.host().folders, catalog.host().environment, {});
  json::array harnesses;
  json::array modes{"sdk", "waiter", "turn", "resume", "fork"};
  json::object start;
  for (const Drivable* agent : catalog.installed()) {
    if (harnesses.size() == kMostHarnesses) break;
    harnesses.emplace_back(agent->harness);
    if (agent->dialect == Dialect::kAcp) {
      if (modes.back() != "api") modes.emplace_back("api");
      continue;
    }
    const auto levels = catalog.levels(*agent, settings);
    json::object& options = start[agent->harness].emplace_object();
    options["permissions"] = json::array(levels.begin(), levels.end());
    options["permission"] = catalog.usual_level(*agent, settings);
    if (agent->dialect != Dialect::kAntigravity) options["any_model"] = true;
    if (json::array models = agent->dialect == Dialect::kCodex ? codexs_models(home) : json::array();
        !models.empty())
      options["models"] = std::move(models);
  }
  json::array folders;
  json::array unboxed;
  for (const Folder& folder : settings.folders) {
    if (folders.size() == kMostListed) break;
    folders.emplace_back(folder.path);
    if (!folder.is_boxed) unboxed.emplace_back(folder.path);
  }
  json::object machine{{"name", cut_end(store.machine_name(), 80)},
                       {"version", std::string("0.10.0+garth.").append(sys::version())},
                       {"mode", settings.mode},
                       {"files", true},
                       {"prompt_files", true}};
  machine["harnesses"] = std::move(harnesses);
  machine["modes"] = std::move(modes);
  machine["folders"] = std::move(folders);
  machine["accounts"] = accounts_in(home);
  machine["key_types"] = json::array{"passkey", "device"};
  machine["start"] = std::move(start);
  if (is_for_garth) machine["garth_unboxed"] = std::move(unboxed);
  return machine;
}

bool hides_people_from(sessions::Store& store, std::string_view origin) {
  Settings settings = Settings::read(store);
  if (const Receiver* receiver = settings.receiver(origin); receiver != nullptr && receiver->hides_people)
    return true;
  return std::ranges::any_of(sessions::read_sinks(store), [&](const sessions::Sink& sink) {
    return sink.origin == origin && sink.hides_people;
  });
}

void hide_people(json::object& machine, const sys::Folders& folders) {
  machine["name"] = sessions::hidden_machine_name(machine["name"].as_string());
  machine.erase("accounts");
  for (const char* list : {"folders", "garth_unboxed"}) {
    if (!machine.contains(list)) continue;
    for (json::value& folder : machine[list].as_array())
      folder = sessions::tilded(net::as_text(folder), folders);
  }
}

}  // namespace garth::control
