#pragma once

// Web Push: RFC 8291 for the message, and RFC 8292 for who sends it.

#include <string>

#include "gateway/web_client.h"
#include "net/openssl.h"

namespace garth::board {

// A browser's, with its keys as bytes.
struct PushSubscription {
  std::string url;
  std::string public_key;
  std::string secret;

  bool is_usable() const;
};

class PushSender {
 public:
  static std::string new_key_pem();

  // `contact` is a URL for the push service's operator.
  PushSender(std::string_view key_pem, std::string contact);

  // In base64url.
  std::string public_key() const;

  gateway::WebRequest request_for(const PushSubscription& subscription, std::string_view message) const;

 private:
  std::string authorization_for(const std::string& url) const;

  net::Owned<EVP_PKEY> key_;
  std::string contact_;
};

}  // namespace garth::board
