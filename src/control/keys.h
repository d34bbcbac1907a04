#pragma once

#include <optional>
#include <string>

#include <boost/json/value.hpp>

namespace garth::control {

// A passkey, or a key that an app holds in hardware.
struct Key {
  std::string id;
  std::int64_t algorithm = 0;  // As COSE numbers them.
  std::string spki;            // In base64url.
  bool is_device = false;

  // Empty unless it has exactly the fields of its kind, each in its form.
  static std::optional<Key> parse(const boost::json::value& value);

  boost::json::object to_json() const;

  // Whether a signature could ever be verified with it.
  bool is_usable() const;
};

struct Challenge {
  std::string_view purpose;  // "grant", "confirm" or "pair".
  std::string_view text;     // Its hash is what is signed.
  std::string_view rp_id;
};

// The key decides how it is read, and never the signature's own shape.
bool answers(const boost::json::value& signature, const Key& key, const Challenge& challenge);

// Empty unless the key is usable and has signed this pairing.
std::optional<Key> enrol(const boost::json::value& key, const boost::json::value& proof,
                         std::string_view machine, std::string_view code, std::string_view rp_id);

}  // namespace garth::control
