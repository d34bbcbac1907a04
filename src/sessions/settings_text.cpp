#include "sessions/settings_text.h"

#include <algorithm>

#include <boost/json/parse.hpp>
#include <fmt/ranges.h>

#include "sys/error.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

json::value parse(std::string_view text, boost::system::error_code& error) {
  json::parse_options options;
  options.max_depth = 200;
  options.allow_comments = options.allow_trailing_commas = options.allow_invalid_utf8 = true;
  return json::parse(without_byte_order_mark(text), error, {}, options);
}

// `margin` starts each of its lines, and has the line ending.
std::string laid_out(const json::value& value, const std::string& margin, const std::string& step) {
  std::vector<std::string> lines;
  if (value.is_object()) {
    for (const auto& [key, inner] : value.get_object())
      lines.push_back(json::serialize(key) + ": " + laid_out(inner, margin + step, step));
  }
  if (value.is_array()) {
    for (const auto& item : value.get_array()) lines.push_back(laid_out(item, margin + step, step));
  }
  if (lines.empty()) return json::serialize(value);
  return fmt::format("{}{}{}{}{}", value.is_object() ? '{' : '[', margin + step,
                     fmt::join(lines, "," + margin + step), margin, value.is_object() ? '}' : ']');
}

}  // namespace

json::value parse_settings(std::string_view text) {
  boost::system::error_code error;
  return parse(text, error);
}

SettingsText::SettingsText(std::string text) : text_(std::move(text)) {
  if (trimmed(without_byte_order_mark(text_)).empty()) text_ = "{}\n";
  if (text_.contains('\0')) fail("it is not UTF-8; save it as that");
  boost::system::error_code error;
  const json::value whole = parse(text_, error);
  if (error) fail("it is not JSON ({}); correct it", error.message());
  if (!whole.is_object()) fail("it is not a JSON object; correct it");
}

// The text is valid, so these need only find where things end.
std::size_t SettingsText::skip_blanks(std::size_t at) const {
  while (true) {
    at = std::min(text_.find_first_not_of(kBlanks, at), text_.size());
    if (text_.compare(at, 2, "//") == 0) {
      at = text_.find('\n', at);
    } else if (text_.compare(at, 2, "/*") == 0) {
      at = text_.find("*/", at + 2) + 2;
    } else {
      return at;
    }
  }
}

std::size_t SettingsText::end_of_value(std::size_t at) const {
  if (text_[at] == '"') {
    for (++at; text_[at] != '"'; ++at) at += text_[at] == '\\' ? 1 : 0;
    return at + 1;
  }
  if (text_[at] != '{' && text_[at] != '[') return text_.find_first_of(",]}/ \t\r\n", at);
  const auto children = children_of(at);
  at = skip_blanks(children.empty() ? at + 1 : children.back().end);
  return (text_[at] == ',' ? skip_blanks(at + 1) : at) + 1;
}

std::vector<SettingsText::Span> SettingsText::children_of(std::size_t container) const {
  std::vector<Span> children;
  if (text_[container] != '{' && text_[container] != '[') return children;
  for (std::size_t at = skip_blanks(container + 1); text_[at] != '}' && text_[at] != ']';) {
    Span child{.key = std::to_string(children.size()), .start = at, .value = at};
    if (text_[container] == '{') {
      const std::size_t key_end = end_of_value(at);
      child.key = net::as_text(parse_settings(std::string_view(text_).substr(at, key_end - at)));
      child.value = skip_blanks(skip_blanks(key_end) + 1);
    }
    child.end = end_of_value(child.value);
    at = skip_blanks(child.end);
    if (text_[at] == ',') at = skip_blanks(at + 1);
    children.push_back(std::move(child));
  }
  return children;
}

std::optional<SettingsText::Span> SettingsText::find(const Keys& keys) const {
  Span found{.value = skip_blanks(text_.size() - without_byte_order_mark(text_).size())};
  found.end = end_of_value(found.value);
  for (const std::string& key : keys) {
    const auto children = children_of(found.value);
    // Of two with one name, parsers keep the last.
    const auto child = std::ranges::find(children.rbegin(), children.rend(), key, &Span::key);
    if (child == children.rend()) return std::nullopt;
    found = *child;
  }
  return found;
}

json::value SettingsText::at(const Keys& keys) const {
  const auto span = find(keys);
  return span ? parse_settings(std::string_view(text_).substr(span->value, span->end - span->value))
              : json::value();
}

void SettingsText::add_to(const Keys& container, const std::string& label, const json::value& value) {
  const auto span = find(container);
  if (!span || text_[span->value] != (label.empty() ? '[' : '{'))
    fail("its \"{}\" is not {}; correct it", fmt::join(container, "."),
         label.empty() ? "a list" : "an object");
  std::string step = "  ";
  if (const auto line = text_.find_first_of('\n'), first = text_.find_first_not_of(" \t", line + 1);
      line != std::string::npos && first != std::string::npos && first > line + 1)
    step = text_.substr(line + 1, first - line - 1);
  std::string outer = text_.contains("\r\n") ? "\r\n" : "\n";
  for (std::size_t depth = 0; depth < container.size(); ++depth) outer += step;
  const std::string added = outer + step + label + laid_out(value, outer + step, step);
  const auto children = children_of(span->value);
  const bool has_last_comma = !children.empty() && text_[skip_blanks(children.back().end)] == ',';
  // After any comment, which must stay on the line that it is about.
  const std::size_t at = text_.find_last_not_of(kBlanks, span->end - 2) + 1;
  text_.insert(at, added + (has_last_comma ? "," : "") + (span->end == span->value + 2 ? outer : ""));
  if (!children.empty() && !has_last_comma) text_.insert(children.back().end, ",");
}

void SettingsText::set_if_absent(const Keys& keys, const json::value& value) {
  if (find(keys)) return;
  const Keys parent(keys.begin(), keys.end() - 1);
  set_if_absent(parent, json::object());
  add_to(parent, json::serialize(std::string_view(keys.back())) + ": ", value);
}

void SettingsText::append(const Keys& keys, const json::value& item) {
  set_if_absent(keys, json::array());
  add_to(keys, "", item);
}

void SettingsText::remove(const Keys& keys) {
  const auto gone = find(keys);
  const auto parent = find({keys.begin(), keys.end() - 1});
  if (!gone || !parent) return;
  const auto siblings = children_of(parent->value);
  const auto place = std::ranges::find(siblings, gone->start, &Span::start);
  const bool is_first = place == siblings.begin();
  const std::size_t before = is_first ? parent->value + 1 : skip_blanks((place - 1)->end) + 1;
  const std::size_t after = skip_blanks(gone->end);
  const bool has_own_comma = text_[after] == ',';
  if (has_own_comma) text_.erase(after, 1);
  std::size_t start = text_.find_last_not_of(kBlanks, gone->start - 1) + 1;
  std::size_t end = gone->end;
  const std::size_t next = text_.find_first_not_of(kBlanks, end);
  if (is_first && start == before && next == after && !has_own_comma) {
    end = next;
  } else if (start != before && text_.find('\n', end) > next) {
    start = gone->start;  // A line comment before it must keep its end of line.
  }
  text_.erase(start, end - start);
  if (!is_first && !has_own_comma) text_.erase(before - 1, 1);
}

void SettingsText::remove_if_empty(const Keys& keys) {
  const auto span = find(keys);
  if (!span || !at(keys).is_structured() || text_.find('/', span->start) < span->value) return;
  if (text_.find_first_not_of(kBlanks, span->value + 1) == span->end - 1) remove(keys);
}

}  // namespace garth::sessions
