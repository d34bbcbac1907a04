#include "sessions/tiers.h"

#include <algorithm>
#include <map>
#include <vector>

#include "sessions/approval.h"
#include "sessions/scrub.h"
#include "sys/text.h"
#include "sys/unicode.h"

namespace garth::sessions {
namespace {

constexpr std::size_t kShort = 200;
constexpr std::size_t kLongestPath = 1024;
constexpr std::size_t kLongestBody = 65'536;
constexpr std::size_t kMostItems = 500;

enum class Form : std::uint8_t {
  kText,
  kToken,  // An id, a time or a word of the protocol's, in which nothing is a phone number.
  kTail,   // Its end matters most.
  kList,
};

struct Field {
  std::string_view name;
  int tier = 0;
  Form form = Form::kToken;
  std::size_t longest = 128;
};

struct Type {
  int tier;
  std::vector<Field> fields;
};

using enum Form;

const std::map<std::string_view, Type>& types() {
  constexpr Field kUser{"user", 2, kText, kLongestSpeech};
  constexpr Field kInput{"input", 3, kText, kLongestBody};
  const auto subagent = [] { return Type{1, {{"agent_id"}, {"agent_type", 1, kText}}}; };
  static const std::map<std::string_view, Type> kTypes{
      {"session.started", {0, {{"source"}, {"garth_boxed"}}}},
      {"session.heartbeat", {0, {}}},
      {"session.ended", {0, {{"reason"}}}},
      {"session.backfill", {0, {{"started_at"}, {"last_at"}, {"turns"}, {"garth_boxed"}}}},
      {"session.forgotten", {0, {}}},
      {"turn.started", {0, {{"turn_id"}, {"submitted_by"}, {"injected"}, {"prompt_chars", 1}}}},
      {"turn.ended", {0, {{"reason"}, {"turn_id"}, {"ms"}, {"background"}, {"error", 1, kText, kShort}}}},
      {"turn.transcript", {2, {{"turn"}, {"at"}, kUser, {"assistant", 2, kTail, kLongestSpeech}}}},
      {"turn.progress", {2, {{"turn"}, {"at"}, kUser, {"assistant", 2, kTail, kLongestSpeech}}}},
      {"tool.started", {1, {{"tool"}, {"call_id"}, {"turn_id"}, {"agent_id"}, kInput}}},
      {"tool.ended",
       {1,
        {{"tool"},
         {"call_id"},
         {"turn_id"},
         {"agent_id"},
         {"ok"},
         {"ms"},
         {"error", 1, kText, 2000},
         kInput,
         {"output", 3, kText, kLongestBody}}}},
      {"files.changed", {1, {{"paths", 1, kList, kLongestPath}}}},
      {"attention.needed",
       {0,
        {{"attention_id"},
         {"kind"},
         {"tool", 1},
         {"message", 1, kText, kShort},
         {"garth_agent_id", 1},
         {"garth_salt", 1},
         {"garth_needs_confirm", 1},
         {"garth_note", 1, kText, kShort},
         {"garth_text", 1, kText, kShort},
         {"garth_text", 2, kText, kLongestSpeech}}}},
      {"attention.cleared", {0, {{"attention_id"}, {"how"}}}},
      {"subagent.started", subagent()},
      {"subagent.ended", subagent()},
      {"context.compacted", {1, {{"trigger"}}}},
      {"garth.observed",
       {1,
        {{"tool"},
         {"call_id"},
         {"more"},
         {"programs", 1, kList, kShort},
         {"hosts", 1, kList, kLongestPath},
         {"refused", 1, kList, kLongestPath},
         {"files", 1, kList, kLongestPath},
         {"host_commands", 1, kList, kShort},
         {"commands", 3, kList, kLongestPath},
         {"requests", 3, kList, kLongestPath}}}},
  };
  return kTypes;
}

constexpr auto kSessionFields = std::to_array<Field>({{"machine", 0, kToken, 80},
                                                      {"cwd", 0, kText, kLongestPath},
                                                      {"repo", 0, kText, 512},
                                                      {"branch", 0, kText, 256},
                                                      {"model"},
                                                      {"url", 0, kText, kLongestPath},
                                                      {"title", 0, kText, kShort},
                                                      {"title_source"},
                                                      {"account_id"},
                                                      {"attended"},
                                                      {"parent_id"},
                                                      {"launched_by", 0, kToken, kShort}});

// Cut only after redaction, or half of a secret could pass.
json::value shaped_field(const json::value& value, const Field& field, const View& view) {
  const std::size_t longest =
      std::max(field.longest >> view.halvings, std::min<std::size_t>(field.longest, 128));
  if (field.form == kList) {
    json::array items;
    for (const json::value& item : value.is_array() ? value.get_array() : json::array()) {
      if (items.size() > (kMostItems - 1) >> view.halvings) break;
      items.emplace_back(cut_end(net::as_text(scrubbed(item, view)), field.longest));
    }
    return items;
  }
  json::value clean = scrubbed(value, field.form == kToken ? View{} : view);
  if (!clean.is_string() && !clean.is_structured()) return clean;
  const std::string text = net::as_text(clean);
  if (utf16_length(text) <= longest) return clean;
  return json::string(field.form == kTail ? cut_start(text, longest) : cut_end(text, longest));
}

json::object shaped_fields(const json::value& source, std::span<const Field> fields, const View& view) {
  json::object kept;
  for (const Field& field : fields) {
    const json::value& value = net::member(source, field.name);
    if (field.tier <= view.tier && !value.is_null()) kept[field.name] = shaped_field(value, field, view);
  }
  return kept;
}

json::object shaped_session(const json::value& source, const View& view) {
  json::object session{{"id", net::member(source, "id")}, {"seq", net::member(source, "seq")}};
  for (auto& fact : shaped_fields(source, kSessionFields, view))
    session[fact.key()] = std::move(fact.value());
  if (!view.hides_people) return session;
  session.stable_erase("account_id");
  if (const auto machine = net::text_at(source, "machine"); !machine.empty())
    session["machine"] = hidden_machine_name(machine);
  return session;
}

}  // namespace

std::optional<int> tier_of_type(std::string_view type) {
  const auto found = types().find(type);
  return found == types().end() ? std::nullopt : std::optional(found->second.tier);
}

std::optional<json::object> shaped(const json::value& event, const View& view) {
  const auto type = types().find(net::text_at(event, "type"));
  if (type == types().end() || type->second.tier > view.tier) return std::nullopt;
  json::value data = shaped_fields(net::member(event, "data"), type->second.fields, view);
  // With the salt, what was taken out could be guessed from the id.
  if (net::has(data, "garth_salt") && !shows_what_is_asked(data))
    data.get_object().stable_erase("garth_salt");
  json::array rulesets;
  rulesets.emplace_back("secrets@1");
  if (view.hides_people) rulesets.emplace_back("pii@1");
  constexpr auto kHarnessFields =
      std::to_array<Field>({{"name"}, {"version", 0, kToken, 64}, {"event", 0, kToken, 64}});
  json::object out;
  out["protocol"] = 1;
  for (const char* key : {"id", "type", "time"}) out[key] = net::member(event, key);
  out["tier"] = view.tier;
  out["harness"] = shaped_fields(net::member(event, "harness"), kHarnessFields, view);
  out["session"] = shaped_session(net::member(event, "session"), view);
  out["privacy"] = json::object{{"rulesets", std::move(rulesets)}, {"pii", view.hides_people}};
  out["data"] = std::move(data);
  return out;
}

}  // namespace garth::sessions
