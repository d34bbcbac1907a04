#include "control/keys.h"

#include <array>

#include <fmt/format.h>

#include "control/fields.h"
#include "net/digest.h"
#include "net/encoding.h"
#include "net/json.h"
#include "net/public_key.h"
#include "sys/text.h"

namespace garth::control {
namespace {

namespace json = boost::json;

constexpr std::int64_t kEs256 = -7;
constexpr std::int64_t kRs256 = -257;

std::optional<net::PublicKey> public_key_of(const Key& key) {
  const std::string der = net::from_base64url(key.spki).value_or("");
  auto imported = net::PublicKey::from_spki(der);
  if (!imported || imported->is_p256() != (key.algorithm == kEs256)) return std::nullopt;
  if (key.is_device && key.id != net::to_base64url(net::sha256(der))) return std::nullopt;
  return imported;
}

// Only as a browser writes one: in lower case, with no path, and no port that goes without saying.
bool is_origin_for(std::string_view origin, std::string_view rp_id) {
  const bool is_secure = origin.starts_with("https://");
  if (rp_id.empty() || (!is_secure && !(rp_id == "localhost" && origin.starts_with("http://")))) return false;
  const auto parts = split(origin.substr(origin.find('/') + 2), ':');
  if (parts.size() > 2) return false;
  if (parts.size() == 2) {
    const auto port = parse_number<std::uint16_t>(parts[1]);
    if (!port || std::to_string(*port) != parts[1] || *port == (is_secure ? 443 : 80)) return false;
  }
  const std::string_view host = parts[0];
  return is_word(host, "-._") && host == lowercase(host) &&
         (host == rp_id || host.ends_with(fmt::format(".{}", rp_id)));
}

bool is_passkeys_answer(const json::value& signature, const net::PublicKey& key, const Challenge& challenge) {
  constexpr std::size_t kFlagsAt = 32;
  constexpr std::size_t kShortestData = 37;
  constexpr unsigned kPresentAndVerified = 0x05;
  const std::string authenticator = bytes_in(member(signature, "ad")).value_or("");
  const std::string client_text = bytes_in(member(signature, "cd")).value_or("");
  const json::value client = net::parse_json(client_text);
  return net::text_at(client, "type") == "webauthn.get" &&
         net::text_at(client, "challenge") == net::to_base64url(net::sha256(challenge.text)) &&
         is_origin_for(net::text_at(client, "origin"), challenge.rp_id) &&
         member(client, "crossOrigin") != json::value(true) && authenticator.size() >= kShortestData &&
         authenticator.starts_with(net::sha256(challenge.rp_id)) &&
         (static_cast<unsigned char>(authenticator[kFlagsAt]) & kPresentAndVerified) == kPresentAndVerified &&
         key.has_signed(authenticator + net::sha256(client_text),
                        bytes_in(member(signature, "sig")).value_or(""));
}

bool is_devices_answer(const json::value& signature, const net::PublicKey& key, const Challenge& challenge) {
  constexpr auto kFields = std::to_array<std::string_view>({"cred", "sig", "str"});
  return has_only(signature, std::span(kFields).first(challenge.purpose == "grant" ? 3 : 2)) &&
         key.has_signed_raw(fmt::format("sessionpipe.device.v1\n{}\n{}\n{}", challenge.purpose,
                                        challenge.rp_id, net::to_base64url(net::sha256(challenge.text))),
                            bytes_in(member(signature, "sig")).value_or(""));
}

}  // namespace

std::optional<Key> Key::parse(const json::value& value) {
  constexpr auto kFields = std::to_array<std::string_view>({"id", "alg", "spki", "type", "store", "uv"});
  Key key{.id = std::string(net::text_at(value, "id")),
          .algorithm = whole_number_in(member(value, "alg")).value_or(0),
          .spki = std::string(net::text_at(value, "spki")),
          .is_device = has(value, "type")};
  if (!has_only(value, std::span(kFields).first(key.is_device ? 6 : 3)) || !is_base64url(key.spki, 40, 2000))
    return std::nullopt;
  const bool is_in_form =
      key.is_device ? net::text_at(value, "type") == "device" && net::text_at(value, "store") == "hardware" &&
                          net::text_at(value, "uv") == "each-use" && key.algorithm == kEs256 &&
                          is_base64url(key.id, 43, 43)
                    : (key.algorithm == kEs256 || key.algorithm == kRs256) && is_base64url(key.id, 16, 1400);
  return is_in_form ? std::optional(std::move(key)) : std::nullopt;
}

json::object Key::to_json() const {
  json::object key{{"id", id}, {"alg", algorithm}, {"spki", spki}};
  if (is_device) key.insert({{"type", "device"}, {"store", "hardware"}, {"uv", "each-use"}});
  return key;
}

bool Key::is_usable() const {
  return public_key_of(*this).has_value();
}

bool answers(const json::value& signature, const Key& key, const Challenge& challenge) {
  const auto imported = public_key_of(key);
  return imported && net::text_at(signature, "cred") == key.id &&
         (key.is_device ? is_devices_answer : is_passkeys_answer)(signature, *imported, challenge);
}

std::optional<Key> enrol(const json::value& key, const json::value& proof, std::string_view machine,
                         std::string_view code, std::string_view rp_id) {
  auto offered = Key::parse(key);
  const std::string text = fmt::format("sessionpipe.pair:{}:{}", machine, code);
  return offered && answers(proof, *offered, {.purpose = "pair", .text = text, .rp_id = rp_id})
             ? offered
             : std::nullopt;
}

}  // namespace garth::control
