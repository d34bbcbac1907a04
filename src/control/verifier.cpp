#include "control/verifier.h"

#include "control/fields.h"
#include "net/json.h"
#include "net/public_key.h"

namespace garth::control {
namespace {

namespace json = boost::json;

constexpr std::int64_t kSkewMs = std::int64_t{5} * 60 * 1000;

// The id of the key that signed.
using Signer = std::expected<std::string, Refusal>;

std::unexpected<Refusal> refuse(std::string_view code, std::string why) {
  return std::unexpected(Refusal{.code = code, .why = std::move(why)});
}

bool is_given(const json::value& value) {
  return !value.is_null() && value != json::value("") && value != json::value(false) &&
         net::number_in(value) != 0.0;
}

Signer signer_of(const json::value& signature, const Challenge& challenge, const Trust& trust) {
  const auto key = std::ranges::find(trust.keys, net::text_at(signature, "cred"), &Key::id);
  if (key == trust.keys.end()) return refuse("untrusted_key", "its key is not enrolled on this machine");
  if (!answers(signature, *key, challenge))
    return refuse("bad_assertion", "its key did not sign this, for this site and a verified person");
  return key->id;
}

Signer signer_by_grant(const json::value& message, const Command& command, const Trust& trust) {
  const json::value& grant = member(message, "grant");
  const std::string_view text = net::text_at(grant, "str");
  const json::value terms = is_text(member(grant, "str"), 1, 2000) ? net::parse_json(text) : json::value();
  const std::string day_key = bytes_in(member(terms, "pub")).value_or("");
  const auto from = net::number_in(member(terms, "iat"));
  const auto until = net::number_in(member(terms, "exp"));
  if (whole_number_in(member(terms, "v")) != 1 || net::text_at(terms, "t") != "sessionpipe.grant" ||
      net::text_at(terms, "rp") != trust.rp_id || day_key.empty() || !from || !until || *until <= *from ||
      *until - *from > kDayMs + kSkewMs)
    return refuse("bad_grant", "its grant is not one for this site and at most a day");
  Signer signer = signer_of(grant, {.purpose = "grant", .text = text, .rp_id = trust.rp_id}, trust);
  if (!signer) return signer;
  const auto key = net::PublicKey::from_spki(day_key);
  if (!key ||
      !key->has_signed_raw(net::text_at(message, "cmd"), bytes_in(member(message, "csig")).value_or("")))
    return refuse("bad_csig", "the grant's day key did not sign it");
  const auto issued = static_cast<double>(command.issued_ms);
  if (issued < *from - kSkewMs || issued > *until)
    return refuse("outside_grant", "it was signed outside its grant's time");
  return signer;
}

}  // namespace

std::expected<Verified, Refusal> verify(const json::value& message, const Trust& trust) {
  const std::string_view text = net::text_at(message, "cmd");
  auto command = parse_command(text);
  if (!command) return std::unexpected(command.error());
  if (command->machine != trust.machine) return refuse("wrong_machine", "it is for another machine");

  Signer signer = refuse("unsigned", "nobody signed it");
  if (is_given(member(message, "grant")) && is_given(member(message, "csig")))
    signer = signer_by_grant(message, *command, trust);
  const bool is_granted = signer.has_value();
  std::string confirming_key;
  if (const json::value& confirm = member(message, "confirm"); is_given(confirm)) {
    Signer confirmer = signer_of(confirm, {.purpose = "confirm", .text = text, .rp_id = trust.rp_id}, trust);
    confirming_key = confirmer.value_or("");
    if (!is_granted) signer = std::move(confirmer);
  }
  if (!signer) return std::unexpected(signer.error());

  if (const auto& key = command->key; key && !key->is_usable())
    return refuse("bad_fields", "its key could never verify a signature");
  if (command->issued_ms > trust.now_ms + kSkewMs)
    return refuse("future", "it is dated ahead; check both clocks");
  if (trust.now_ms - command->issued_ms > trust.oldest_ms)
    return refuse("too_old", "it was signed too long ago");
  try {
    if (!trust.spend(command->nonce)) return refuse("replay", "it has been seen before");
  } catch (const std::exception& error) {
    return refuse("nonce_store", error.what());
  }
  return Verified{.command = std::move(*command),
                  .via = is_granted ? "grant" : "confirm",
                  .key_id = std::move(*signer),
                  .confirming_key = std::move(confirming_key)};
}

}  // namespace garth::control
