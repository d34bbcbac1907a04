#include "board/web_push.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "net/authority.h"
#include "net/digest.h"
#include "net/encoding.h"
#include "net/json.h"
#include "sys/clock.h"

namespace garth::board {
namespace {

using namespace std::string_literals;
using net::require_openssl;
using net::unsigned_bytes;

constexpr std::size_t kPointBytes = 65;

template <class T, void (*Free)(T*)>
using Held = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

std::string point_of(const EVP_PKEY& key) {
  std::string point(kPointBytes, '\0');
  std::size_t size = 0;
  require_openssl(::EVP_PKEY_get_octet_string_param(&key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY,
                                                    unsigned_bytes(point), point.size(), &size) == 1,
                  "read a key");
  return point;
}

// Empty if `point` is not on the curve.
std::string shared_secret(EVP_PKEY& own, std::string_view point) {
  const net::Owned<EVP_PKEY> peer(::EVP_PKEY_new());
  const Held<EVP_PKEY_CTX, ::EVP_PKEY_CTX_free> context(::EVP_PKEY_CTX_new(&own, nullptr));
  std::string secret(32, '\0');
  std::size_t size = secret.size();
  if (::EVP_PKEY_copy_parameters(peer.get(), &own) == 1 &&
      ::EVP_PKEY_set1_encoded_public_key(peer.get(), unsigned_bytes(point), point.size()) == 1 &&
      ::EVP_PKEY_derive_init(context.get()) == 1 &&
      ::EVP_PKEY_derive_set_peer(context.get(), peer.get()) == 1 &&
      ::EVP_PKEY_derive(context.get(), unsigned_bytes(secret), &size) == 1)
    return secret;
  net::take_openssl_error();
  return {};
}

// HKDF, for no more than one block.
std::string derived(std::string_view salt, std::string_view secret, const std::string& purpose,
                    std::size_t size) {
  return net::hmac_sha256(net::hmac_sha256(salt, secret), purpose + '\1').substr(0, size);
}

std::string sealed(std::string_view key, std::string_view nonce, std::string_view plain) {
  constexpr int kTagBytes = 16;
  const Held<EVP_CIPHER_CTX, ::EVP_CIPHER_CTX_free> context(::EVP_CIPHER_CTX_new());
  std::string out(plain.size() + kTagBytes, '\0');
  int size = 0;
  require_openssl(::EVP_EncryptInit(context.get(), ::EVP_aes_128_gcm(), unsigned_bytes(key),
                                    unsigned_bytes(nonce)) == 1 &&
                      ::EVP_EncryptUpdate(context.get(), unsigned_bytes(out), &size, unsigned_bytes(plain),
                                          static_cast<int>(plain.size())) == 1 &&
                      ::EVP_EncryptFinal_ex(context.get(), unsigned_bytes(out) + size, &size) == 1 &&
                      ::EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes,
                                            unsigned_bytes(out) + plain.size()) == 1,
                  "encrypt");
  return out;
}

// As the 64 bytes of r and s.
std::string signature_of(EVP_PKEY& key, std::string_view text) {
  constexpr int kHalf = 32;
  const Held<EVP_MD_CTX, ::EVP_MD_CTX_free> context(::EVP_MD_CTX_new());
  std::string der(80, '\0');
  std::size_t size = der.size();
  require_openssl(
      ::EVP_DigestSignInit(context.get(), nullptr, ::EVP_sha256(), nullptr, &key) == 1 &&
          ::EVP_DigestSign(context.get(), unsigned_bytes(der), &size, unsigned_bytes(text), text.size()) == 1,
      "sign");
  const unsigned char* start = unsigned_bytes(der);
  const Held<ECDSA_SIG, ::ECDSA_SIG_free> parts(::d2i_ECDSA_SIG(nullptr, &start, static_cast<long>(size)));
  std::string raw(std::size_t{2} * kHalf, '\0');
  require_openssl(
      parts && ::BN_bn2binpad(::ECDSA_SIG_get0_r(parts.get()), unsigned_bytes(raw), kHalf) == kHalf &&
          ::BN_bn2binpad(::ECDSA_SIG_get0_s(parts.get()), unsigned_bytes(raw) + kHalf, kHalf) == kHalf,
      "sign");
  return raw;
}

}  // namespace

bool PushSubscription::is_usable() const {
  return public_key.size() == kPointBytes && secret.size() == 16 &&
         !shared_secret(*net::generate_key(), public_key).empty();
}

std::string PushSender::new_key_pem() {
  return net::written_by([](BIO* out) {
    return ::PEM_write_bio_PrivateKey(out, net::generate_key().get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

PushSender::PushSender(std::string_view key_pem, std::string contact) : contact_(std::move(contact)) {
  const net::Owned<BIO> in(::BIO_new_mem_buf(key_pem.data(), static_cast<int>(key_pem.size())));
  key_.reset(::PEM_read_bio_PrivateKey(in.get(), nullptr, nullptr, nullptr));
  require_openssl(key_ != nullptr, "read the board's key for notifications");
}

std::string PushSender::public_key() const {
  return net::to_base64url(point_of(*key_));
}

std::string PushSender::authorization_for(const std::string& url) const {
  const json::object claims{{"aud", config::WebUrl::parse(url).value().origin()},
                            {"exp", (sys::now_ms() + (12 * kHourMs)) / 1000},
                            {"sub", contact_}};
  const std::string token =
      net::to_base64url(R"({"typ":"JWT","alg":"ES256"})") + "." + net::to_base64url(json::serialize(claims));
  return fmt::format("vapid t={}.{}, k={}", token, net::to_base64url(signature_of(*key_, token)),
                     public_key());
}

gateway::WebRequest PushSender::request_for(const PushSubscription& subscription,
                                            std::string_view message) const {
  const auto once = net::generate_key();
  const std::string point = point_of(*once);
  const std::string salt = net::random_bytes(16);
  const std::string secret = derived(subscription.secret, shared_secret(*once, subscription.public_key),
                                     "WebPush: info\0"s + subscription.public_key + point, 32);
  // The salt, records of 4096 bytes, our key, and the one and last record.
  const std::string body =
      salt + "\0\0\x10\0"s + static_cast<char>(kPointBytes) + point +
      sealed(derived(salt, secret, "Content-Encoding: aes128gcm\0"s, 16),
             derived(salt, secret, "Content-Encoding: nonce\0"s, 12), std::string(message) + '\2');
  return {.method = "POST",
          .url = subscription.url,
          .fields = {{"Authorization", authorization_for(subscription.url)},
                     {"Content-Encoding", "aes128gcm"},
                     {"Content-Type", "application/octet-stream"},
                     {"TTL", "3600"},
                     {"Urgency", "high"}},
          .body = body};
}

}  // namespace garth::board
