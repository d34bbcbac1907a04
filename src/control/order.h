#pragma once

#include <functional>

#include "control/command.h"
#include "net/asio.h"
#include "net/json.h"

namespace garth::control {

// A command that has been verified, and whose nonce is spent.
struct Order {
  Command command;
  std::string receiver;  // Its origin.
  std::string key_id;
  bool is_confirmed = false;  // Signed by the person's own key, for this command alone.
  std::int64_t expires_ms = 0;

  std::function<void(json::object)> ack;
  std::function<net::Task<std::string>(Attachment)> fetch;
};

// An ack, before it has its id and time.
inline json::object ack_of(std::string_view outcome, std::string_view detail = {},
                           std::string_view code = {}) {
  json::object ack{{"outcome", outcome}};
  net::put_text(ack, "code", code);
  net::put_text(ack, "detail", detail);
  return ack;
}

inline json::object refusal(std::string_view code, std::string_view detail) {
  return ack_of("refused", detail, code);
}

inline json::object delivered(std::string_view mode) {
  return {{"outcome", "delivered"}, {"mode", mode}};
}

}  // namespace garth::control
