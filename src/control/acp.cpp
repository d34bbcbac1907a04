// The client's side of the Agent Client Protocol, version 1.

#include <map>

#include <fmt/format.h>

#include "control/conversation.h"
#include "sys/version.h"

namespace garth::control {
namespace {

using net::member;
using net::text_at;

class WithAcp final : public Conversation {
 public:
  WithAcp(const Launch& launch, Wire wire)
      : Conversation(std::move(wire)),
        harness_(launch.agent->harness),
        folder_(launch.folder),
        allows_(launch.level == "auto"),
        session_(launch.resumed) {}

  void say(const std::string& text) override {
    text_ = text;
    is_cancelled_ = false;
    if (is_ready_) {
      prompt();
      return;
    }
    request("initialize",
            {{"protocolVersion", 1},
             {"clientCapabilities",
              {{"fs", {{"readTextFile", false}, {"writeTextFile", false}}}, {"terminal", false}}},
             {"clientInfo", {{"name", "garth"}, {"version", sys::version()}}}});
  }

  void hear(const json::value& message) override {
    const std::string_view method = text_at(message, "method");
    const json::value& parameters = member(message, "params");
    if (method.empty()) {
      if (!asked_.empty() && net::whole_number_at(message, "id") == last_id_)
        take_response(std::exchange(asked_, {}), message);
    } else if (method == "session/request_permission") {
      respond(message, "result", {{"outcome", decide(parameters)}});
    } else if (net::has(message, "id")) {
      respond(message, "error", {{"code", -32601}, {"message", "Method not found"}});
    } else if (method == "session/update" && asked_ == "session/prompt") {
      // A load replays the session's history in the same way.
      take_update(member(parameters, "update"));
    }
  }

  bool cancel() override {
    is_cancelled_ = true;
    if (asked_ == "session/prompt")
      send({{"jsonrpc", "2.0"}, {"method", "session/cancel"}, {"params", {{"sessionId", session_}}}});
    return true;
  }

 private:
  void request(std::string_view method, json::object parameters) {
    asked_ = method;
    send({{"jsonrpc", "2.0"}, {"id", ++last_id_}, {"method", method}, {"params", std::move(parameters)}});
  }

  void respond(const json::value& request, std::string_view kind, json::object body) const {
    json::object response{{"jsonrpc", "2.0"}};
    response["id"] = member(request, "id");
    response[kind] = std::move(body);
    send(response);
  }

  void prompt() {
    if (is_cancelled_) {
      finish("cancelled");
      return;
    }
    json::object parameters{{"sessionId", session_}};
    parameters["prompt"].emplace_array().emplace_back(json::object{{"type", "text"}, {"text", text_}});
    request("session/prompt", std::move(parameters));
  }

  void give_up(std::string_view outcome, std::string detail) {
    Answer answer = take_answer();
    answer.outcome = outcome;
    answer.detail = std::move(detail);
    wire_.finished(std::move(answer));
  }

  void take_response(std::string_view method, const json::value& response) {
    const json::value& result = member(response, "result");
    if (const json::value& error = member(response, "error"); !error.is_null()) {
      if (method == "session/prompt" && is_cancelled_) {
        finish("cancelled");
      } else {
        give_up("failed", fmt::format("{} refused {}: {}", harness_, method, text_at(error, "message")));
      }
    } else if (method == "initialize") {
      open_session(net::is_true_at(member(result, "agentCapabilities"), "loadSession"));
    } else if (method == "session/prompt") {
      finish(text_at(result, "stopReason"));
    } else {
      if (method == "session/new") session_ = text_at(result, "sessionId");
      if (session_.empty()) {
        give_up("failed", fmt::format("{} gave its session no id", harness_));
        return;
      }
      is_ready_ = true;
      wire_.named(session_);
      prompt();
    }
  }

  void open_session(bool can_load) {
    json::object parameters{{"cwd", folder_.native()}};
    parameters["mcpServers"].emplace_array();
    net::put_text(parameters, "sessionId", session_);
    if (!session_.empty() && !can_load) {
      give_up("unsupported", fmt::format("{} can't open a session again", harness_));
    } else {
      request(session_.empty() ? "session/new" : "session/load", std::move(parameters));
    }
  }

  void finish(std::string_view reason) {
    tools_.clear();
    if (reason == "refusal") {
      begin_paragraph();
      add_to_reply("The agent declined to go on.");
    } else if (reason != "end_turn" && reason != "max_tokens" && reason != "cancelled") {
      give_up("failed", fmt::format("{} stopped with: {}", harness_, reason));
      return;
    }
    Answer answer = take_answer();
    answer.was_cancelled = reason == "cancelled";
    wire_.finished(std::move(answer));
  }

  json::object decide(const json::value& parameters) {
    const json::value& call = member(parameters, "toolCall");
    if (is_cancelled_) return {{"outcome", "cancelled"}};
    take_tool(call);
    if (!allows_) note_refusal(net::has(call, "title") ? text_at(call, "title") : "a tool");
    for (const std::string_view span : {"once", "always"}) {
      for (const json::value& option : net::items_at(parameters, "options")) {
        if (text_at(option, "kind") == fmt::format("{}_{}", allows_ ? "allow" : "reject", span))
          return {{"outcome", "selected"}, {"optionId", text_at(option, "optionId")}};
      }
    }
    return {{"outcome", "cancelled"}};
  }

  void take_update(const json::value& update) {
    const std::string_view kind = text_at(update, "sessionUpdate");
    if (kind == "agent_message_chunk") add_to_reply(text_at(member(update, "content"), "text"));
    if (kind == "tool_call" || kind == "tool_call_update") take_tool(update);
  }

  void take_tool(const json::value& update) {
    constexpr std::size_t kMostOpen = 256;
    constexpr std::size_t kMostKeptBytes = 65'536;
    const std::string id(text_at(update, "toolCallId").substr(0, 128));
    if (tools_.size() == kMostOpen) tools_.clear();
    const auto [entry, is_new] = tools_.try_emplace(id);
    json::object& data = entry->second;
    const json::value& input = member(update, "rawInput");
    if (!input.is_null()) data["input"] = input;
    if (is_new) {
      data["tool"] = sessions::tool_name(text_at(update, "kind").empty() ? "other" : text_at(update, "kind"));
      net::put_text(data, "call_id", id);
      if (input.is_null()) net::put_text(data, "input", text_at(update, "title"));
      begin_paragraph();
      wire_.used_tool({"tool.started", data});
    }
    const std::string_view status = text_at(update, "status");
    if (status != "completed" && status != "failed") {
      // An agent could otherwise fill the daemon's memory with calls that never end.
      if (json::serialize(input).size() + text_at(update, "title").size() > kMostKeptBytes)
        data.erase("input");
      return;
    }
    data["ok"] = status == "completed";
    if (const json::value& output = member(update, net::has(update, "rawOutput") ? "rawOutput" : "content");
        !output.is_null())
      data["output"] = output;
    wire_.used_tool({"tool.ended", std::move(data)});
    tools_.erase(entry);
  }

  std::string_view harness_;
  Path folder_;
  bool allows_;
  std::string session_;
  std::string text_;
  std::string_view asked_;  // The method of our one open request.
  std::int64_t last_id_ = 0;
  bool is_ready_ = false;
  bool is_cancelled_ = false;
  std::map<std::string, json::object> tools_;
};

}  // namespace

std::unique_ptr<Conversation> acp_conversation(const Launch& launch, Conversation::Wire wire) {
  return std::make_unique<WithAcp>(launch, std::move(wire));
}

}  // namespace garth::control
