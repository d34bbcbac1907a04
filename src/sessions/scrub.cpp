#include "sessions/scrub.h"

#include <algorithm>
#include <array>
#include <vector>

#include "net/digest.h"
#include "redact/arguments.h"
#include "redact/names.h"
#include "redact/pii.h"
#include "redact/secrets.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

constexpr int kDeepest = 16;  // Receivers' parsers have their limits.
constexpr auto kScriptNames = std::to_array<std::string_view>({"command", "cmd", "CommandLine"});

std::string without_people(std::string text, const View& view) {
  if (!view.hides_people) return text;
  text = redact::pii(text, view.home);
  // It may have been cut in the middle of an address, before it was stored.
  const std::size_t last_word = text.find_last_of(" \t\n") + 1;
  if (text.ends_with("\u2026") && text.find('@', last_word) != std::string::npos)
    text.erase(last_word).append("[email]");
  return text;
}

// A command has secrets that only their place gives away, as in ["--password", "x"].
json::array scrubbed_words(std::vector<std::string> words, const View& view) {
  json::array clean;
  for (auto& word : redact::arguments(std::move(words)))
    clean.emplace_back(without_people(std::move(word), view));
  return clean;
}

bool is_withheld(const json::value& object, std::string_view key, const json::value& value) {
  if (value == "" || (!value.is_string() && !value.is_number())) return false;
  // The bytes of a picture, which no rule can read.
  if (key == "base64" || (key == "data" && net::text_at(object, "type") == "base64")) return true;
  return redact::is_secret_name(key) && !redact::has_harmless_sense(key, net::as_text(value));
}

json::value scrubbed_at(const json::value& value, const View& view, int depth) {
  if (value.is_string()) return json::string(without_people(redact::secrets(value.get_string()), view));
  if (value.is_double() && !net::number_in(value)) return nullptr;
  if (!value.is_structured()) return value;
  if (depth > kDeepest) return "[too deep]";
  if (const json::array* items = value.if_array()) {
    if (std::ranges::all_of(*items, &json::value::is_string)) {
      std::vector<std::string> words;
      for (const json::value& item : *items) words.emplace_back(item.get_string());
      return scrubbed_words(std::move(words), view);
    }
    json::array clean;
    for (const json::value& item : *items) clean.push_back(scrubbed_at(item, view, depth + 1));
    return clean;
  }
  json::object clean;
  for (const auto& [key, inner] : value.get_object()) {
    json::value& place = clean[without_people(redact::secrets(key), view)];
    if (is_withheld(value, key, inner)) {
      place = "[redacted]";
    } else if (inner.is_string() && contains(kScriptNames, std::string_view(key))) {
      place = scrubbed_words({net::as_text(inner)}, view).front();
    } else {
      place = scrubbed_at(inner, view, depth + 1);
    }
  }
  return clean;
}

}  // namespace

json::value scrubbed(const json::value& value, const View& view) {
  return scrubbed_at(value, view, 0);
}

std::string hidden_machine_name(std::string_view name) {
  return net::sha256_hex(name).substr(0, 8);
}

}  // namespace garth::sessions
