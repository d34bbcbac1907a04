#include "control/catalog.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "sys/error.h"
#include "sys/folder_walk.h"
#include "sys/text.h"

namespace garth::control {
namespace {

using Words = std::vector<std::string>;

constexpr auto kAgents = std::to_array<Drivable>({
    {"claude-code", "claude", Dialect::kClaude},
    {"codex", "codex", Dialect::kCodex},
    {"antigravity", "agy", Dialect::kAntigravity},
    {"gemini-cli", "gemini --acp"},
    {"devin", "devin acp"},
    {"opencode", "opencode acp"},
    {"cursor", "cursor-agent acp"},
    {"copilot-cli", "copilot --acp"},
    {"droid", "droid exec --output-format acp-daemon"},
    {"goose", "goose acp"},
    {"kilo", "kilo acp"},
    {"qwen-code", "qwen --acp --experimental-skills"},
    {"cline", "cline --acp"},
    {"auggie", "auggie --acp"},
    {"kimi", "kimi acp"},
    {"amp", "amp-acp"},
    {"mistral-vibe", "vibe-acp"},
    {"bob", "bob acp"},
    {"grok-build", "grok agent stdio"},
    {"qoder", "qodercli --acp"},
    {"minimax-code", "mcode acp"},
    {"codebuddy-code", "codebuddy --acp"},
    {"nova", "nova acp"},
    {"dimcode", "dim acp"},
    {"dirac", "dirac --acp"},
    {"harn", "harn serve acp"},
    {"vtcode", "vtcode acp"},
    {"stakpak", "stakpak acp"},
    {"crow-cli", "crow-cli acp"},
    {"corust-agent", "corust-agent-acp"},
    {"cortex-code", "cortex acp serve"},
    {"kimchi", "kimchi --mode acp"},
});

// From the narrowest.
constexpr auto kLevels = std::to_array<std::string_view>({"read", "safe", "edits", "auto"});
constexpr auto kClaudesModes = std::to_array<std::string_view>({"plan", "dontAsk", "acceptEdits", "auto"});

std::size_t rank_of(std::string_view level) {
  return static_cast<std::size_t>(std::ranges::find(kLevels, level) - kLevels.begin());
}

// The command that runs it in a box with its key, or "".
std::string_view boxes_name_for(const Drivable& agent) {
  const sessions::Harness* harness = sessions::find_harness(agent.harness);
  return harness != nullptr ? harness->agent : "";
}

void add(Words& words, std::initializer_list<std::string_view> more) {
  words.insert(words.end(), more.begin(), more.end());
}

// The message goes on stdin, where it is no option and no other user can read it.
Words codexs_arguments(const Launch& launch) {
  const bool is_new = launch.resumed.empty();
  const std::string_view sandbox = launch.level == "read" ? "read-only" : "workspace-write";
  Words words{"exec"};
  if (!is_new) add(words, {"resume"});
  add(words, {"--json", "--skip-git-repo-check"});
  if (is_new && launch.level == "auto") {
    add(words, {"--approve-for-me"});
  } else if (is_new && launch.level != kInherit) {
    add(words, {"-s", sandbox});
  } else if (launch.level != kInherit) {
    add(words, {"-c", fmt::format("sandbox_mode=\"{}\"", sandbox)});
    if (launch.level == "auto")
      add(words, {"-c", "approval_policy=\"on-request\"", "-c", "approvals_reviewer=\"auto_review\""});
  }
  if (!launch.model.empty()) add(words, {"-m", launch.model});
  add(words, {"--"});
  if (!is_new) add(words, {launch.resumed});
  add(words, {"-"});
  return words;
}

Words antigravitys_arguments(const Launch& launch) {
  Words words{"-p", launch.text, "--output-format", "stream-json"};
  if (!launch.resumed.empty()) add(words, {"--conversation", launch.resumed});
  if (launch.level == "edits") add(words, {"--mode", "accept-edits"});
  return words;
}

}  // namespace

const Drivable* find_drivable(std::string_view harness) {
  const auto* found = std::ranges::find(kAgents, harness, &Drivable::harness);
  return found == kAgents.end() ? nullptr : found;
}

// A run is no child of the session that the daemon may have been started from.
Environment Catalog::environment() const {
  Environment environment = sys::without_untrusted_paths(host_.environment, host_.is_trusted);
  std::erase_if(environment, [](const auto& variable) {
    const std::string& name = variable.first;
    return name == "CLAUDECODE" || name == "CLAUDE_CODE_ENTRYPOINT" || name == "SESSIONPIPE_LAUNCHED_BY" ||
           (name.starts_with("CLAUDE_CODE_") && name.contains("SESSION"));
  });
  return environment;
}

std::optional<Path> Catalog::program_on_host(const Drivable& agent) const {
  std::string variable = "SESSIONPIPE_ACP_";
  for (const char c : agent.harness) variable += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
  const Path named = sys::variable(host_.environment, variable);
  const std::string_view name = split(agent.command, ' ').front();
  if (named.empty() && !sys::find_program(host_.environment, name)) return std::nullopt;
  const auto program = named.empty() ? sys::find_program(environment(), name) : named;
  return program && sys::is_program(*program) && host_.is_trusted(*program) ? program : std::nullopt;
}

bool Catalog::is_installed(const Drivable& agent) const {
  return program_on_host(agent) ||
         (!boxes_name_for(agent).empty() && host_.is_set_up_for_boxes(boxes_name_for(agent)));
}

std::vector<const Drivable*> Catalog::installed() const {
  std::vector<const Drivable*> found;
  for (const Drivable& agent : kAgents) {
    if (is_installed(agent)) found.push_back(&agent);
  }
  return found;
}

bool Catalog::host_claude_has(std::string_view mode) {
  const auto program = program_on_host(kAgents.front());
  const auto status = program ? sys::status_of(*program) : std::nullopt;
  if (!program || !status) return true;
  if (const std::string signature = sys::signature_of(*status);
      std::exchange(claude_signature_, signature) != signature) {
    try {
      claude_help_ =
          sys::run({.argv = {*program, "--help"}, .environment = environment(), .timeout_ms = 10'000}).out;
    } catch (const std::exception&) {
      claude_help_.clear();
    }
  }
  return claude_help_.contains(mode.starts_with("--") ? std::string(mode) : fmt::format("\"{}\"", mode));
}

std::vector<std::string_view> Catalog::levels(const Drivable& agent, const Settings& settings) {
  const bool may_run_on_host = std::ranges::count(settings.folders, false, &Folder::is_boxed) > 0;
  const auto has = [&](std::string_view level) {
    if (agent.dialect == Dialect::kClaude)
      return level == "safe" || !may_run_on_host || host_claude_has(kClaudesModes.at(rank_of(level)));
    if (agent.dialect == Dialect::kCodex) return level != "edits";
    return agent.dialect == Dialect::kAntigravity && (level == "safe" || level == "edits");
  };
  std::vector<std::string_view> offered;
  std::ranges::copy_if(std::span(kLevels).first(settings.mode == "auto" ? 4 : 2), std::back_inserter(offered),
                       has);
  return offered;
}

std::string Catalog::usual_level(const Drivable& agent, const Settings& settings) {
  if (settings.mode != "auto" || agent.dialect == Dialect::kAcp) return settings.mode;
  return std::string(levels(agent, settings).back());
}

std::string Catalog::level_now(const Drivable& agent, const Settings& settings, const std::string& recorded) {
  if (recorded.empty() || recorded == kInherit) return usual_level(agent, settings);
  return settings.mode != "auto" && rank_of(recorded) > rank_of("safe") ? "safe" : recorded;
}

Words Catalog::claudes_arguments(const Launch& launch) {
  Words words{"-p",
              "--input-format",
              "stream-json",
              "--output-format",
              "stream-json",
              "--verbose",
              "--include-partial-messages"};
  if (!launch.resumed.empty()) add(words, {"--resume", launch.resumed});
  if (!launch.resumed.empty() && !launch.new_id.empty()) add(words, {"--fork-session"});
  if (!launch.new_id.empty()) add(words, {"--session-id", launch.new_id});
  if (launch.level == "safe" && !launch.is_boxed && !host_claude_has("dontAsk")) {
    add(words, {"--permission-mode",
                host_claude_has("manual") && !host_claude_has("default") ? "manual" : "default"});
    if (host_claude_has("--permission-prompts")) add(words, {"--permission-prompts", "none"});
  } else if (launch.level != kInherit) {
    add(words, {"--permission-mode", kClaudesModes.at(rank_of(launch.level))});
  }
  if (!launch.model.empty()) add(words, {"--model", launch.model});
  if (!launch.tools.empty()) add(words, {fmt::format("--allowedTools={}", fmt::join(launch.tools, ","))});
  return words;
}

sys::Invocation Catalog::invocation(const Launch& launch) {
  const Drivable& agent = *launch.agent;
  const auto command = split(agent.command, ' ');
  Words words(command.begin() + 1, command.end());
  if (agent.dialect == Dialect::kClaude) words = claudes_arguments(launch);
  if (agent.dialect == Dialect::kCodex) words = codexs_arguments(launch);
  if (agent.dialect == Dialect::kAntigravity) words = antigravitys_arguments(launch);
  Environment variables{{"SESSIONPIPE_CONTROL_JOB", "1"}};
  // These two would otherwise run tools without asking.
  if (agent.harness == sessions::kGemini && launch.level != kInherit) add(words, {"--approval-mode=default"});
  if (agent.harness == "opencode" && launch.level == "safe")
    variables["OPENCODE_PERMISSION"] = R"({"bash":"ask","edit":"ask","webfetch":"ask"})";

  sys::Invocation invocation{.environment = environment()};
  invocation.environment["PWD"] = launch.folder;
  Words& argv = invocation.argv;
  const auto program = program_on_host(agent);
  const std::string_view boxed = boxes_name_for(agent);
  if (launch.is_boxed && !boxed.empty()) {
    argv = {host_.garth, std::string(boxed)};
    if (agent.dialect == Dialect::kAcp) add(argv, {"--offline"});
    for (const auto& entry : sys::to_entries(variables)) add(argv, {"--env", entry});
    add(argv, {"--"});
  } else if (!program) {
    fail("{} is not on the daemon's PATH; install it, then run: garth daemon start", command.front());
  } else if (launch.is_boxed) {
    argv = {host_.garth, "run", "--", *program};
  } else {
    argv = {*program};
    const bool is_claude = agent.dialect == Dialect::kClaude;
    const char* moving = is_claude ? "CLAUDE_CONFIG_DIR" : "CODEX_HOME";
    if (!launch.settings_folder.empty()) invocation.environment[moving] = launch.settings_folder;
    // Named, even the usual folder would move Claude Code's login.
    if (is_claude && launch.settings_folder == sys::resolve(host_.folders.home / ".claude").real &&
        !sys::exists(launch.settings_folder / ".claude.json"))
      invocation.environment.erase(moving);
    invocation.environment.merge(variables);
  }
  argv.insert(argv.end(), words.begin(), words.end());
  return invocation;
}

}  // namespace garth::control
