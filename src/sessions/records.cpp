#include "sessions/records.h"

#include <fmt/format.h>

#include "sys/clock.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

using net::member;
using net::put_text;
using net::text_at;

constexpr std::string_view kFrameStart = "Message via ";
constexpr std::string_view kFrameEnd = ", signed on the sender's device. Your reply goes back by itself.\n\n";

// Agents file what they tell the model themselves as the user's, in tags.
bool is_tagged(std::string_view text) {
  return text.starts_with('<') && text.ends_with('>');
}

void add_speech(const json::value& content, bool is_users, Reading& reading) {
  std::string whole;
  const auto add = [&](std::string_view part) {
    part = trimmed(part);
    if (part.empty() || (is_users && (is_tagged(part) || part.starts_with("[Request interrupted")))) return;
    if (const auto end = part.find(kFrameEnd);
        is_users && part.starts_with(kFrameStart) && end < part.find('\n'))
      part.remove_prefix(end + kFrameEnd.size());
    whole.append(whole.empty() ? "" : "\n\n").append(part);
  };
  if (content.is_string()) add(content.get_string());
  if (content.is_array()) {
    for (const json::value& part : content.get_array()) {
      if (!net::is_true_at(part, "thought")) add(text_at(part, "text"));
    }
  }
  // Gemini CLI writes a message again as it grows.
  if (whole.empty() || (!is_users && !reading.speeches.empty() && reading.speeches.back().text == whole))
    return;
  reading.speeches.push_back({.is_users = is_users, .text = std::move(whole), .time_ms = reading.last_ms});
}

void read_claudes(const json::value& record, Reading& reading) {
  const std::string_view type = text_at(record, "type");
  const auto name = [&](std::string_view title, std::string_view source) {
    if (title.empty()) return;
    reading.facts["title"] = title;
    reading.facts["title_source"] = source;
  };
  if (type == "custom-title") name(text_at(record, "customTitle"), "custom");
  if (type == "ai-title" && reading.facts["title_source"] != "custom")
    name(text_at(record, "aiTitle"), "harness");
  if (type != "user" && type != "assistant") return;
  if (!reading.facts.contains("cwd")) put_text(reading.facts, "cwd", text_at(record, "cwd"));
  if (text_at(record, "gitBranch") != "HEAD") put_text(reading.facts, "branch", text_at(record, "gitBranch"));
  reading.version = text_at(record, "version");
  for (const char* flag : {"isSidechain", "isMeta", "isCompactSummary"}) {
    if (net::is_true_at(record, flag)) return;
  }
  const json::value& message = member(record, "message");
  if (!is_tagged(text_at(message, "model"))) put_text(reading.facts, "model", text_at(message, "model"));
  add_speech(member(message, "content"), type == "user", reading);
}

void read_codexs(const json::value& record, Reading& reading) {
  const std::string_view type = text_at(record, "type");
  const json::value& payload = member(record, "payload");
  if (type == "session_meta" && reading.id.empty()) {
    reading.id = text_at(payload, "id");
    reading.version = text_at(payload, "cli_version");
    reading.is_subagents = net::has(member(payload, "source"), "subagent");
    put_text(reading.facts, "cwd", text_at(payload, "cwd"));
    put_text(reading.facts, "branch", text_at(member(payload, "git"), "branch"));
  }
  if (type == "turn_context") put_text(reading.facts, "model", text_at(payload, "model"));
  const std::string_view role = text_at(payload, "role");
  if (type != "response_item" || (role != "user" && role != "assistant")) return;
  const auto parts = net::items_at(payload, "content");
  if (!parts.empty() && text_at(parts.front(), "text").starts_with("# AGENTS.md instructions")) return;
  add_speech(member(payload, "content"), role == "user", reading);
}

void read_geminis(const json::value& record, Reading& reading) {
  if (reading.id.empty()) reading.id = text_at(record, "sessionId");
  if (text_at(record, "kind") == "subagent") reading.is_subagents = true;
  const std::string_view type = text_at(record, "type");
  if (type != "user" && type != "gemini") return;
  put_text(reading.facts, "model", text_at(record, "model"));
  add_speech(member(record, "content"), type == "user", reading);
}

void read_antigravitys(const json::value& record, Reading& reading) {
  constexpr std::string_view kOpening = "<USER_REQUEST>";
  const std::string_view type = text_at(record, "type");
  std::string_view text = text_at(record, "content");
  if (const auto start = text.find(kOpening); start != std::string_view::npos) {
    text.remove_prefix(start + kOpening.size());
    text = text.substr(0, text.find("</USER_REQUEST>"));
  }
  if (type == "USER_INPUT" || type == "PLANNER_RESPONSE")
    add_speech(json::value(text), type == "USER_INPUT", reading);
}

void read_devins(const json::value& record, Reading& reading) {
  const std::string_view role = text_at(record, "role");
  if (role == "assistant" || (role == "user" && net::is_true_at(member(record, "metadata"), "is_user_input")))
    add_speech(member(record, "content"), role == "user", reading);
}

}  // namespace

std::int64_t time_of_record(const json::value& record) {
  for (const std::string_view text : {text_at(record, "timestamp"), text_at(record, "created_at"),
                                      text_at(member(record, "metadata"), "created_at")}) {
    if (!text.empty()) return sys::parse_iso_time(text).value_or(0);
  }
  return 0;
}

void read_record(std::string_view harness, const json::value& record, Reading& reading) {
  if (const std::int64_t time_ms = time_of_record(record); time_ms > 0) {
    if (reading.first_ms == 0) reading.first_ms = time_ms;
    reading.last_ms = time_ms;
  }
  if (harness == kClaude) read_claudes(record, reading);
  if (harness == kCodex) read_codexs(record, reading);
  if (harness == kGemini) read_geminis(record, reading);
  if (harness == kAntigravity) read_antigravitys(record, reading);
  if (harness == kDevin) read_devins(record, reading);
}

std::string framed(std::string_view receiver, std::string_view text) {
  return fmt::format("{}{}{}{}", kFrameStart, receiver, kFrameEnd, text);
}

}  // namespace garth::sessions
