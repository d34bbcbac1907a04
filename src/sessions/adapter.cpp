#include "sessions/adapter.h"

#include <algorithm>

#include <fmt/format.h>

#include "net/digest.h"
#include "net/encoding.h"
#include "sessions/approval.h"
#include "sessions/scrub.h"
#include "sys/text.h"
#include "sys/unicode.h"

namespace garth::sessions {
namespace {

using enum Meaning;
using net::member;
using net::put_text;
using net::text_at;

constexpr std::size_t kLongestId = 128;

std::string_view one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return contains(choices, word) ? word : *std::rbegin(choices);
}

bool is_injected(std::string_view prompt) {
  if (prompt.starts_with("<command-")) return true;
  const std::string_view tag = prompt.substr(0, prompt.find_first_of(" >/"));
  return contains(std::to_array<std::string_view>({"<task-notification", "<cross-session-message",
                                                   "<system-reminder", "<local-command-stdout"}),
                  tag);
}

class Adapter {
 public:
  Adapter(const spool::Job& job, const json::value& payload) : job_(job), payload_(payload) {}

  bool find_session(const FindRollout& find_rollout) {
    heard_.session = text(is(kAntigravity) ? "conversationId" : "session_id");
    heard_.transcript = text(is(kAntigravity) ? "transcriptPath" : "transcript_path");
    if (job_.event == "notify") {
      if (text("type") != "agent-turn-complete" || !is_uuid(text("thread-id"))) return false;
      heard_.session = text("thread-id");
      heard_.transcript = find_rollout(heard_.session);
    }
    // A thread that Codex keeps nowhere is its own errand. Other agents run the hooks in Claude Code's
    // settings.
    if (is(kCodex) && heard_.transcript.empty()) return false;
    if (is(kClaude) &&
        (net::has(payload_, "hookEventName") || (heard_.transcript.empty() && !is_uuid(heard_.session))))
      return false;
    return is_session_id(heard_.session);
  }

  Hearing read(Meaning meaning) {
    heard_.meaning = meaning;
    heard_.subagent = id("agent_id");
    read_facts();
    add_events();
    return std::move(heard_);
  }

 private:
  bool is(std::string_view harness) const { return job_.harness == harness; }
  std::string_view text(std::string_view key) const { return text_at(payload_, key); }
  std::string_view variable(std::string_view name) const { return sys::variable(job_.variables, name); }

  std::string_view id(std::string_view key) const {
    return text(key).size() <= kLongestId ? text(key) : std::string_view();
  }

  std::string_view turn_id() const {
    if (!is(kCodex)) return id("prompt_id");
    return id(job_.event == "notify" ? "turn-id" : "turn_id");
  }

  json::object& add(std::string type, json::object data = {}) {
    return heard_.events.emplace_back(std::move(type), std::move(data)).data;
  }

  std::string folder() const {
    if (is(kDevin)) return std::string(variable("DEVIN_PROJECT_DIR"));
    const auto roots = net::items_at(payload_, "workspacePaths");
    if (roots.empty() || !roots.front().is_string()) return std::string(text("cwd"));
    constexpr std::string_view kScheme = "file://";
    const std::string_view root = roots.front().get_string();
    return root.starts_with(kScheme) ? net::percent_decoded(root.substr(kScheme.size())) : std::string(root);
  }

  void read_facts() {
    json::object& facts = heard_.facts;
    put_text(facts, "cwd", folder());
    if (const auto model = text(is(kAntigravity) ? "modelName" : "model"); model != "auto")
      put_text(facts, "model", model);
    const auto launcher = Reference::parse(variable("SESSIONPIPE_LAUNCHED_BY"));
    if (launcher && *launcher != Reference{job_.harness, heard_.session} && heard_.subagent.empty())
      facts["launched_by"] = launcher->text();
    if (!is(kClaude)) return;
    if (const auto desktops = variable("CLAUDE_CODE_HOST_SESSION_ID"); is_session_id(desktops))
      facts["url"] = fmt::format("claude://code/continue/{}", desktops);
    const std::string_view attended = variable("CLAUDE_CODE_SESSION_ATTENDED");
    if (attended == "0") facts["attended"] = false;
    if (attended == "1" || !variable("SESSIONPIPE_CONTROL_JOB").empty() || facts.contains("url"))
      facts["attended"] = true;
  }

  void add_events() {
    switch (heard_.meaning) {
      case kStart:
        add("session.started", {{"source", one_of(text("source"), {"startup", "resume", "clear", "compact",
                                                                   "fork", "unknown"})}});
        break;
      case kPrompt:
        add_prompt();
        break;
      case kCall:
      case kResult:
      case kFailure:
        add_tool();
        break;
      case kPermission:
        add_permission();
        break;
      case kNotice:
        add_notice();
        break;
      case kStop:
      case kStopFailure:
      case kInterrupt:
        add_end_of_turn();
        break;
      case kSubagentStart:
      case kSubagentStop:
        if (heard_.subagent.empty()) break;
        put_text(add(heard_.meaning == kSubagentStart ? "subagent.started" : "subagent.ended",
                     {{"agent_id", heard_.subagent}}),
                 "agent_type", text("agent_type"));
        break;
      case kCompaction:
        add("context.compacted", {{"trigger", one_of(text("trigger"), {"manual", "auto"})}});
        break;
      case kEnd:
        add("session.ended",
            {{"reason", text("reason") == "prompt_input_exit"
                            ? "exit"
                            : one_of(text("reason"), {"clear", "logout", "exit", "other"})}});
        break;
      case kModelCall:
        if (net::whole_number_at(payload_, "invocationNum") == 0) {
          heard_.meaning = kPrompt;
          add("session.started", {{"source", "unknown"}});
          add("turn.started");
          break;
        }
        [[fallthrough]];
      case kBeat:
        add("session.heartbeat");
    }
  }

  void add_prompt() {
    json::object& data = add("turn.started");
    put_text(data, "turn_id", turn_id());
    heard_.prompt = text("prompt");
    if (member(payload_, "prompt").is_string()) data["prompt_chars"] = utf16_length(heard_.prompt);
    if (!is(kClaude)) return;
    if (const auto source = text("source");
        is_word(source, "_.-") && is_ascii_alnum(source[0]) && source.size() <= 40)
      data["submitted_by"] = source;
    if (is_injected(trimmed(heard_.prompt))) data["injected"] = true;
  }

  void add_tool() {
    const json::value& call = member(payload_, "toolCall");
    const std::string_view name = is(kAntigravity) ? text_at(call, "name") : text("tool_name");
    if (name.empty()) {
      add("session.heartbeat");
      return;
    }
    json::object& data =
        add(heard_.meaning == kCall ? "tool.started" : "tool.ended", {{"tool", tool_name(name)}});
    put_text(data, "call_id", id("tool_use_id"));
    put_text(data, "turn_id", turn_id());
    put_text(data, "agent_id", heard_.subagent);
    const json::value& input = is(kAntigravity) ? member(call, "args") : member(payload_, "tool_input");
    if (!input.is_null()) data["input"] = input;
    if (heard_.meaning != kCall) add_outcome(data);
  }

  void add_outcome(json::object& data) const {
    const json::value& response = member(payload_, "tool_response");
    const json::value& error = member(is(kGemini) || is(kDevin) ? response : payload_, "error");
    const bool has_error = !error.is_null() && error != "";
    data["ok"] =
        heard_.meaning == kResult && !has_error && !(is(kDevin) && member(response, "success") == false);
    if (has_error) data["error"] = net::as_text(scrubbed(error));
    if (const auto ms = net::number_in(member(payload_, "duration_ms")); ms && *ms >= 0 && *ms < 1e12)
      data["ms"] = static_cast<std::int64_t>(*ms);
    const json::value& inner = member(response, is(kDevin) ? "output" : "llmContent");
    if (!response.is_null()) data["output"] = inner.is_null() ? response : inner;
  }

  void add_permission() {
    const json::value& input = member(payload_, "tool_input");
    std::string attention(id("tool_use_id"));
    if (attention.empty() || attention.starts_with(kApprovalPrefix)) {
      const std::string asked = fmt::format("{}|{}|{}", turn_id(), text("tool_name"), json::serialize(input));
      attention = "perm-" + net::sha256_hex(asked).substr(0, 16);
    }
    put_text(add("attention.needed", {{"attention_id", attention}, {"kind", "permission"}}), "tool",
             tool_name(text("tool_name")));
    heard_.gist = input_in_short(scrubbed(input));
  }

  void add_notice() {
    const std::string_view type = text("notification_type");
    std::string_view kind = "question";
    if (type == "permission_prompt" || type == "ToolPermission") kind = "permission";
    if (type == "idle_prompt") kind = "idle";
    if (type == "elicitation_dialog") kind = "elicitation";
    put_text(
        add("attention.needed", {{"attention_id", fmt::format("notif-{}", job_.time_ms)}, {"kind", kind}}),
        "message", text("message"));
  }

  void add_end_of_turn() {
    json::object& data = add("turn.ended", {{"reason", heard_.meaning == kInterrupt ? "interrupt" : "stop"}});
    put_text(data, "turn_id", turn_id());
    if (heard_.meaning == kStopFailure) put_text(data, "error", text("error"));
    if (heard_.meaning == kStopFailure || (is(kAntigravity) && !text("error").empty()))
      data["reason"] = "error";
    // A waiter is no work in hand.
    if (member(payload_, "background_tasks").is_array()) {
      data["background"] = std::ranges::count_if(
          net::items_at(payload_, "background_tasks"),
          [](const auto& task) { return !text_at(task, "command").contains("garth wait"); });
    }
    for (const char* key : {"last_assistant_message", "last-assistant-message", "prompt_response"})
      heard_.reply += text(key);
  }

  const spool::Job& job_;
  const json::value& payload_;
  Hearing heard_;
};

}  // namespace

std::optional<Hearing> hear(const spool::Job& job, const FindRollout& find_rollout) {
  const Harness* harness = find_harness(job.harness);
  const Hook* hook = harness != nullptr ? harness->hook(job.event) : nullptr;
  if (hook == nullptr) return std::nullopt;
  const json::value payload = net::parse_loose_json(without_byte_order_mark(job.payload));
  Adapter adapter(job, payload);
  if (!adapter.find_session(find_rollout)) return std::nullopt;
  return adapter.read(hook->meaning);
}

std::string input_in_short(const json::value& input) {
  for (const char* key : {"command", "file_path", "filePath", "pattern", "url", "query", "description"}) {
    if (const std::string_view text = text_at(input, key); !text.empty()) return std::string(text);
  }
  return input.is_null() ? "" : json::serialize(input);
}

std::string tool_name(std::string_view name) {
  std::string allowed(name.substr(0, 120));
  std::ranges::replace_if(allowed, [](char c) { return !is_word({&c, 1}, "_.:-"); }, '_');
  return allowed;
}

std::vector<std::string> paths_written(std::string_view tool, const json::value& input) {
  constexpr auto kWriters =
      std::to_array<std::string_view>({"write", "edit", "multiedit", "notebookedit", "write_file", "replace",
                                       "write_to_file", "replace_file_content"});
  std::vector<std::string> paths;
  if (contains(kWriters, lowercase(tool))) {
    for (const char* key : {"file_path", "filePath", "notebook_path", "TargetFile"}) {
      if (const auto path = text_at(input, key); !path.empty()) paths.emplace_back(path);
    }
  }
  if (tool != "apply_patch") return paths;
  for (const std::string_view line :
       split(text_at(input, net::has(input, "command") ? "command" : "patchText"), '\n')) {
    for (const std::string_view start :
         {"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "}) {
      if (line.starts_with(start)) paths.emplace_back(trimmed(line.substr(start.size())));
    }
  }
  return paths;
}

}  // namespace garth::sessions
