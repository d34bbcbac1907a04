#include "control/conversation.h"

#include <fmt/ranges.h>

#include "monitor/account.h"
#include "sys/inert.h"
#include "sys/text.h"

namespace garth::control {
namespace {

using net::member;
using net::text_at;

// `claude -p` with JSON lines both ways, which is what its SDK drives.
class WithClaude final : public Conversation {
 public:
  using Conversation::Conversation;

  void say(const std::string& text) override {
    is_ours_ = true;
    is_cancelled_ = false;
    send({{"type", "user"}, {"message", {{"role", "user"}, {"content", text}}}});
  }

  void hear(const json::value& message) override {
    const std::string_view type = text_at(message, "type");
    if (type == "system" && text_at(message, "subtype") == "init")
      wire_.named(text_at(message, "session_id"));
    if (type == "stream_event" && member(message, "parent_tool_use_id").is_null()) {
      is_busy_ = true;
      const json::value& event = member(message, "event");
      if (is_ours_ && text_at(member(event, "content_block"), "type") == "text") begin_paragraph();
      if (is_ours_) add_to_reply(text_at(member(event, "delta"), "text"));
    }
    if (type != "result") return;
    is_busy_ = false;
    if (std::exchange(is_ours_, false)) finish(message);
  }

  bool cancel() override {
    is_cancelled_ = true;
    send({{"type", "control_request"}, {"request_id", "cancel"}, {"request", {{"subtype", "interrupt"}}}});
    return true;
  }

  bool is_busy() const override { return is_busy_; }

 private:
  void finish(const json::value& result) {
    // A cancel can come too late.
    const bool was_cut_short = net::is_true_at(result, "is_error") || text_at(result, "subtype") != "success";
    const bool has_failed = was_cut_short && !is_cancelled_;
    for (const json::value& denial : net::items_at(result, "permission_denials"))
      note_refusal(fmt::format("{} ({})", text_at(denial, "tool_name"),
                               sessions::input_in_short(member(denial, "tool_input"))));
    Answer answer = take_answer();
    answer.was_cancelled = was_cut_short && is_cancelled_;
    if (answer.reply.empty() && !has_failed) answer.reply = text_at(result, "result");
    if (has_failed) {
      answer.outcome = "failed";
      answer.detail = text_at(result, "result");
      for (const json::value& error : net::items_at(result, "errors")) answer.detail += net::as_text(error);
    }
    wire_.finished(std::move(answer));
  }

  bool is_ours_ = false;
  bool is_busy_ = false;
  bool is_cancelled_ = false;
};

// One process for each turn, which has ended only when that has: until then it may write its transcript.
class ForOneTurn : public Conversation {
 public:
  using Conversation::Conversation;

  Answer last_answer(int status, std::string_view errors) override {
    if (failure_.empty() && (status != 0 || !is_complete_)) return Conversation::last_answer(status, errors);
    Answer answer = take_answer();
    if (!failure_.empty()) answer.outcome = "failed";
    answer.detail = failure_;
    return answer;
  }

 protected:
  bool is_complete_ = false;
  std::string failure_;
};

class WithCodex final : public ForOneTurn {
 public:
  using ForOneTurn::ForOneTurn;

  void say(const std::string& text) override {
    wire_.write(text);
    wire_.close_input();
  }

  void hear(const json::value& message) override {
    const std::string_view type = text_at(message, "type");
    const json::value& item = member(message, "item");
    if (type == "thread.started") wire_.named(text_at(message, "thread_id"));
    if (type == "item.completed" && text_at(item, "type") == "agent_message") {
      begin_paragraph();
      add_to_reply(text_at(item, "text"));
    }
    if (type == "turn.completed") is_complete_ = true;
    if (type == "turn.failed")
      failure_ = fmt::format("the turn failed: {}", text_at(member(message, "error"), "message"));
  }
};

class WithAntigravity final : public ForOneTurn {
 public:
  using ForOneTurn::ForOneTurn;

  // The message is among its arguments.
  void say(const std::string& /*text*/) override { wire_.close_input(); }

  void hear(const json::value& message) override {
    for (const json::value* holder : {&message, &member(message, "init")}) {
      if (const auto id = text_at(*holder, "conversation_id"); !id.empty()) wire_.named(id);
    }
    const json::value& result = member(message, "result");
    if (!result.is_object()) return;
    is_complete_ = true;
    add_to_reply(text_at(result, "response"));
    for (const json::value& action : net::items_at(result, "denied_actions"))
      note_refusal(net::as_text(action));
    if (const auto status = text_at(result, "status"); !status.empty() && status != "SUCCESS")
      failure_ = fmt::format("{} {}", status, text_at(result, "error"));
  }
};

}  // namespace

std::unique_ptr<Conversation> Conversation::with(const Launch& launch, Wire wire) {
  const Dialect dialect = launch.agent->dialect;
  if (dialect == Dialect::kClaude) return std::make_unique<WithClaude>(std::move(wire));
  if (dialect == Dialect::kCodex) return std::make_unique<WithCodex>(std::move(wire));
  if (dialect == Dialect::kAntigravity) return std::make_unique<WithAntigravity>(std::move(wire));
  return acp_conversation(launch, std::move(wire));
}

Answer Conversation::last_answer(int status, std::string_view errors) {
  Answer answer = take_answer();
  answer.outcome = "failed";
  answer.detail =
      fmt::format("the agent ended with status {}{}{}", status, errors.empty() ? "" : ": ", trimmed(errors));
  return answer;
}

void Conversation::send(const json::value& message) const {
  wire_.write(inert_json(json::serialize(message)) + "\n");
}

void Conversation::add_to_reply(std::string_view text) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 20;
  if (text.empty()) return;
  reply_ += text;
  if (reply_.size() > kMostBytes) reply_.erase(0, reply_.size() - (kMostBytes / 2));
  wire_.progressed(reply_);
}

void Conversation::begin_paragraph() {
  if (!reply_.empty() && !reply_.ends_with("\n\n")) reply_ += "\n\n";
}

void Conversation::note_refusal(std::string_view what) {
  constexpr std::size_t kMostNamed = 20;
  if (refused_.size() < kMostNamed) refused_.push_back(monitor::excerpt(what, 200));
}

Answer Conversation::take_answer() {
  if (!refused_.empty()) {
    begin_paragraph();
    reply_ += fmt::format("Refused on this machine: {}", fmt::join(std::exchange(refused_, {}), "; "));
  }
  return {.reply = std::string(trimmed(std::exchange(reply_, {})))};
}

}  // namespace garth::control
