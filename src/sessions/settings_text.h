#pragma once

#include <functional>
#include <string>
#include <vector>

#include "net/json.h"

namespace garth::sessions {

// An agent's JSON settings, edited as text, so that comments, order, spelling and line endings stay.
class SettingsText {
 public:
  using Keys = std::vector<std::string>;

  // Throws, saying why, unless it is a JSON object or blank.
  explicit SettingsText(std::string text);

  const std::string& text() const { return text_; }

  // Null if there is nothing at `keys`.
  json::value at(const Keys& keys) const;

  // Both make what is missing on the way, and throw if something else is there.
  void set_if_absent(const Keys& keys, const json::value& value);
  void append(const Keys& keys, const json::value& item);

  // An item of a list is named by its index.
  void remove(const Keys& keys);

  // A list or an object that has a comment in it stays.
  void remove_if_empty(const Keys& keys);

 private:
  struct Span {
    std::string key;
    std::size_t start = 0;  // With its key.
    std::size_t value = 0;
    std::size_t end = 0;
  };

  std::size_t skip_blanks(std::size_t at) const;
  std::size_t end_of_value(std::size_t at) const;
  std::vector<Span> children_of(std::size_t container) const;
  std::optional<Span> find(const Keys& keys) const;
  void add_to(const Keys& container, const std::string& label, const json::value& value);

  std::string text_;
};

// With the comments and trailing commas that agents allow. Null for other text.
json::value parse_settings(std::string_view text);

}  // namespace garth::sessions
