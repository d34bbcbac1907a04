#include "sessions/host_hooks.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/toml_text.h"
#include "net/digest.h"
#include "sessions/settings_text.h"
#include "spool/spool.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

constexpr std::string_view kTrustMark = "  # garth";

bool is_ours(const json::value& hook) {
  const std::string_view command = net::text_at(hook, "command");
  return command.contains("garth-helper report ") || command.contains("garth-helper' report ");
}

// Leaves a group of the person's that also has one of ours, and all that `wanted` has.
void remove_ours(SettingsText& settings, const std::string& top, const json::object& wanted) {
  const json::value events = settings.at({top});
  if (!events.is_object()) return;
  bool has_removed = false;
  for (const auto& [name, list] : events.get_object()) {
    const std::string event(name);
    const auto groups = net::items_at(events, event);
    for (std::size_t at = groups.size(); at-- > 0;) {
      if (wanted.contains(event) && wanted.at(event).at(0) == groups[at]) continue;
      const auto hooks = net::items_at(groups[at], "hooks");
      if (is_ours(groups[at]) || (!hooks.empty() && std::ranges::all_of(hooks, is_ours))) {
        settings.remove({top, event, std::to_string(at)});
        settings.remove_if_empty({top, event});
        has_removed = true;
        continue;
      }
      for (std::size_t inner = hooks.size(); inner-- > 0;) {
        if (is_ours(hooks[inner]))
          settings.remove({top, event, std::to_string(at), "hooks", std::to_string(inner)});
      }
    }
  }
  if (!has_removed) return;
  if (top == "garth" && settings.at({top}).as_object().size() == 1) settings.remove({top, "enabled"});
  settings.remove_if_empty({top});
}

std::string with_hooks(const std::string& text, const std::string& top, const json::object& wanted) {
  SettingsText settings(text);
  const std::string before = settings.text();
  remove_ours(settings, top, wanted);
  if (top == "garth" && !wanted.empty()) settings.set_if_absent({top, "enabled"}, true);
  for (const auto& [event, groups] : wanted) {
    if (!contains(net::items_at(settings.at({top}), event), groups.at(0)))
      settings.append({top, std::string(event)}, groups.at(0));
  }
  // Read again, so that a fault of ours can't break the agent.
  return settings.text() == before ? text : SettingsText(settings.text()).text();
}

std::string snake_case(std::string_view name) {
  std::string snake;
  for (const char c : name) snake.append(c != ascii_lower(c) && !snake.empty() ? "_" : "") += ascii_lower(c);
  return snake;
}

// Codex skips a hook until its config has the hook's hash. Only garth's own are given one.
std::string with_trust(const std::string& config, const Path& hooks_file, const json::value& events) {
  const std::string ending = config.contains("\r\n") ? "\r\n" : "\n";
  std::map<std::string, std::string> hashes;
  for (const auto& [event, list] : events.is_object() ? events.get_object() : json::object()) {
    const auto groups = net::items_at(events, event);
    for (std::size_t at = 0; at < groups.size(); ++at) {
      const auto hooks = net::items_at(groups[at], "hooks");
      if (hooks.size() != 1 || !is_ours(hooks[0])) continue;
      const std::string identity = fmt::format(
          R"({{"event_name":"{}","hooks":[{{"async":false,"command":{},"timeout":{},"type":"command"}}]}})",
          snake_case(event), json::serialize(net::member(hooks[0], "command")),
          json::serialize(net::member(hooks[0], "timeout")));
      hashes[fmt::format(
          "[hooks.state.{}]",
          config::toml_string(fmt::format("{}:{}:{}:0", hooks_file.native(), snake_case(event), at)))] =
          net::sha256_hex(identity);
    }
  }
  std::string text;
  bool is_skipping = false;
  const auto lines = split(config, '\n');
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const std::string_view line = trimmed(lines[at]);
    if (line.starts_with('[')) {
      is_skipping = line.starts_with("[hooks.state.") &&
                    (line.ends_with(kTrustMark) || hashes.contains(std::string(line)));
    }
    const bool is_its =
        line.starts_with('[') || line.starts_with("trusted_hash") || line.starts_with("enabled");
    if (!is_skipping || !is_its) text.append(lines[at]).append(at + 1 < lines.size() ? "\n" : "");
  }
  if (!hashes.empty() && !text.empty() && !text.ends_with('\n')) text += ending;
  for (const auto& [heading, hash] : hashes)
    text += fmt::format("{0}{1}{2}trusted_hash = \"sha256:{3}\"{2}", heading, kTrustMark, ending, hash);
  return text;
}

}  // namespace

std::vector<HookFile> hook_files(const Home& home, const Environment& environment) {
  std::vector<HookFile> files;
  const auto add = [&](std::string_view harness, std::string_view program, Path path, const Path& sign) {
    files.push_back({.harness = find_harness(harness),
                     .path = std::move(path),
                     .is_in_use = sys::exists(sign) || sys::find_program(environment, program).has_value()});
  };
  for (const Path& folder : home.claude_folders()) add(kClaude, "claude", folder / "settings.json", folder);
  add(kCodex, "codex", home.codex_folder() / "hooks.json", home.codex_folder());
  add(kGemini, "gemini", home.gemini_folder() / "settings.json", home.gemini_folder());
  add(kAntigravity, "agy", home.gemini_folder() / "config/hooks.json", home.gemini_folder() / "config");
  for (const char* folder : {"antigravity", "antigravity-cli", "antigravity-ide"})
    files.back().is_in_use = files.back().is_in_use || sys::exists(home.gemini_folder() / folder);
  add(kDevin, "devin", home.devin_settings(), home.devin_settings().parent_path());
  return files;
}

std::vector<Rewrite> plan_hooks(const HookFile& file, const Path& helper, const Path& state) {
  const Harness& harness = *file.harness;
  const auto command_for = [&](std::string_view event) {
    return fmt::format("{} report {} {} {}", shell_word(helper.native()), shell_word(state.native()),
                       harness.name, event);
  };
  const std::string top = harness.name == kAntigravity ? "garth" : "hooks";
  const auto edit_hooks = [&](const std::string& text, bool with_ours) {
    return with_hooks(text, top, with_ours ? harness.hooks_setting(command_for, true) : json::object());
  };
  const Path notes = spool::Spool(state).folder() / "rewrites";
  std::vector<Rewrite> rewrites;
  rewrites.emplace_back(file.path, notes, edit_hooks, !helper.empty());
  if (harness.name == kCodex) {
    const Path config = file.path.parent_path() / "config.toml";
    const Path hooks_file = sys::resolve(file.path.parent_path()).real / file.path.filename();
    const json::value events = SettingsText(rewrites.front().text()).at({top});
    const auto edit_trust = [&](const std::string& text, bool with_ours) {
      std::string edited = with_trust(text, hooks_file, with_ours ? events : json::value());
      if (edited != text) config::toml_as_json(edited, config);
      return edited;
    };
    rewrites.emplace_back(config, notes, edit_trust, !helper.empty());
  }
  std::erase_if(rewrites, [](const Rewrite& rewrite) { return !rewrite.is_needed(); });
  return rewrites;
}

}  // namespace garth::sessions
