#include "control/command.h"

#include <array>
#include <set>

#include <fmt/format.h>

#include "control/fields.h"
#include "net/json.h"
#include "sys/text.h"
#include "sys/unicode.h"

namespace garth::control {
namespace {

namespace json = boost::json;
using json::value;

constexpr std::size_t kLongestCommand = 48'000;
constexpr std::size_t kMostFiles = 10;
constexpr std::int64_t kLargestFile = std::int64_t{25} << 20;
constexpr std::int64_t kMostFileBytes = std::int64_t{50} << 20;

constexpr auto kKinds =
    std::to_array<std::string_view>({"prompt", "start", "permission.answer", "cancel", "key.add"});
constexpr auto kEnvelope =
    std::to_array<std::string_view>({"v", "t", "machine", "kind", "session", "nonce", "iat"});

bool is_said(const value& text, std::size_t most) {
  return is_text(text, 1, most) && !is_blank(text.get_string());
}

bool is_one_of(const value& text, std::initializer_list<std::string_view> choices) {
  return text.is_string() && contains(choices, std::string_view(text.get_string()));
}

// Starts with a letter or digit, and so is never an option.
bool is_name(std::string_view text, std::string_view extra) {
  return is_word(text, extra) && is_ascii_alnum(text.front());
}

bool is_folder(const value& folder) {
  if (!is_text(folder, 1, 1024)) return false;
  const std::string_view path = folder.get_string();
  const auto has_separator_at = [&](std::size_t at) {
    return at < path.size() && (path[at] == '/' || path[at] == '\\');
  };
  const bool has_drive =
      has_separator_at(2) && path[1] == ':' && is_ascii_alnum(path[0]) && !is_ascii_digit(path[0]);
  return !path.contains('\0') && (path.starts_with('/') || path == "~" ||
                                  (path.starts_with('~') && has_separator_at(1)) || has_drive);
}

std::optional<Attachment> parse_attachment(const value& entry) {
  Attachment file{.name = composed(net::text_at(entry, "name")),
                  .type = std::string(net::text_at(entry, "type")),
                  .size = whole_number_in(member(entry, "size")).value_or(0),
                  .sha256 = std::string(net::text_at(entry, "sha256"))};
  const auto is_unsafe = [](char c) {
    return c == '/' || c == '\\' || c == '\x7f' || static_cast<unsigned char>(c) < ' ';
  };
  const auto halves = split(file.type, '/');
  const bool is_good =
      !file.name.empty() && utf16_length(file.name) <= 200 && !file.name.starts_with('.') &&
      std::ranges::none_of(file.name, is_unsafe) && file.type.size() <= 100 && halves.size() == 2 &&
      std::ranges::all_of(halves, [](std::string_view half) { return is_name(half, "!#$&^_.+-"); }) &&
      file.size >= 1 && file.size <= kLargestFile && is_base64url(file.sha256, 43, 43);
  return is_good ? std::optional(std::move(file)) : std::nullopt;
}

// Empty if any is at fault.
std::vector<Attachment> parse_attachments(const value& list) {
  if (!list.is_array() || list.get_array().size() > kMostFiles) return {};
  std::vector<Attachment> files;
  std::set<std::string> names;
  std::int64_t bytes = 0;
  for (const value& entry : list.get_array()) {
    auto file = parse_attachment(entry);
    if (!file || !names.insert(unicode_lowercase(file->name)).second) return {};
    bytes += files.emplace_back(std::move(*file)).size;
  }
  return bytes <= kMostFileBytes ? files : std::vector<Attachment>{};
}

struct Field {
  std::string_view name;
  std::string_view kinds;  // That may carry it. Empty: all.
  bool is_required;
  bool (*is_valid)(const value&);
  std::string_view form;

  bool is_for(std::string_view kind) const { return kinds.empty() || contains(split(kinds, ' '), kind); }
};

constexpr auto kFields = std::to_array<Field>({
    {"note", "", false, [](const value& note) { return is_text(note, 0, 2000); },
     "text of up to 2,000 characters"},
    {"text", "prompt start", true, [](const value& text) { return is_said(text, 20'000); },
     "text of up to 20,000 characters, and not blank"},
    {"files", "prompt start", false, [](const value& list) { return !parse_attachments(list).empty(); },
     "1 to 10 files with plain and distinct names, of up to 25 MiB each and 50 MiB in all"},
    {"cwd", "start", true, is_folder, "an absolute folder, or one under ~"},
    {"permission", "start", false,
     [](const value& level) { return is_one_of(level, {"read", "safe", "edits", "auto"}); },
     "read, safe, edits or auto"},
    {"model", "start", false,
     [](const value& model) { return is_text(model, 1, 100) && is_name(model.get_string(), "._:/@[]-"); },
     "a model's id"},
    {"for", "permission.answer", true, [](const value& id) { return is_text(id, 1, 128); },
     "an attention's id"},
    {"decision", "permission.answer", true,
     [](const value& word) { return is_one_of(word, {"allow", "deny"}); }, "allow or deny"},
    {"key", "key.add", true, [](const value& key) { return Key::parse(key).has_value(); },
     "a passkey or a device key"},
    {"name", "key.add", false, [](const value& name) { return is_said(name, 80); },
     "a name of up to 80 characters"},
});

// The set is closed, so that a field of some later version is never just ignored.
std::optional<std::string> find_fault(const value& command, std::string_view kind) {
  std::vector<std::string_view> known(kEnvelope.begin(), kEnvelope.end());
  for (const Field& field : kFields) {
    if (!field.is_for(kind)) continue;
    known.push_back(field.name);
    if ((field.is_required || has(command, field.name)) && !field.is_valid(member(command, field.name)))
      return fmt::format("{} must be {}", field.name, field.form);
  }
  if (!has_only(command, known)) return fmt::format("it has a field that no {} has", kind);
  return std::nullopt;
}

}  // namespace

std::expected<Command, Refusal> parse_command(std::string_view text) {
  const auto refuse = [](std::string_view code, std::string why) {
    return std::unexpected(Refusal{.code = code, .why = std::move(why)});
  };
  const value fields = utf16_length(text) <= kLongestCommand ? net::parse_json(text) : value();
  const auto text_at = [&](std::string_view key) { return std::string(net::text_at(fields, key)); };
  if (!fields.is_object()) return refuse("malformed", "it is not a JSON object of up to 48,000 characters");
  if (whole_number_in(member(fields, "v")) != 1 || text_at("t") != "sessionpipe.control")
    return refuse("not_a_command", "its version or type is another");

  const std::string reference = text_at("session");
  const auto session = sessions::Reference::parse(reference);
  Command command{.machine = text_at("machine"),
                  .kind = text_at("kind"),
                  .session = session.value_or(sessions::Reference{}),
                  .nonce = text_at("nonce"),
                  .issued_ms = whole_number_in(member(fields, "iat")).value_or(0),
                  .note = text_at("note"),
                  .text = text_at("text"),
                  .files = parse_attachments(member(fields, "files")),
                  .folder = text_at("cwd"),
                  .permission = text_at("permission"),
                  .model = text_at("model"),
                  .attention = text_at("for"),
                  .decision = text_at("decision"),
                  .key = Key::parse(member(fields, "key")),
                  .key_name = text_at("name")};
  if (!command.machine.starts_with("m_") || !is_base64url(command.machine, 18, 42))
    return refuse("malformed", "it names no machine");
  if (!contains(kKinds, command.kind)) return refuse("unknown_kind", "its kind is unknown");
  if (!session || (session->harness == sessions::kClaude && !sessions::is_uuid(session->id)))
    return refuse("bad_session", "it names no session");
  if (!is_base64url(command.nonce, 22, 64))
    return refuse("bad_nonce", "its nonce is not 22 to 64 characters of base64url");
  if (command.issued_ms <= 0) return refuse("malformed", "it does not say when it was signed");
  if (command.kind == "key.add" && reference != "sessionpipe:keys")
    return refuse("bad_session", "a key.add must name the session sessionpipe:keys");
  if (auto fault = find_fault(fields, command.kind)) return refuse("bad_fields", std::move(*fault));
  return command;
}

}  // namespace garth::control
