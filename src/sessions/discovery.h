#pragma once

// What a receiver says of itself.

#include "gateway/web_client.h"
#include "net/json.h"

namespace garth::sessions {

struct Discovery {
  std::string origin;
  json::value document;

  // With https:// where it names no scheme. Throws if it is no such URL.
  static config::WebUrl parse_address(std::string_view text);

  static gateway::WebRequest request_for(std::string_view origin);

  // Throws unless it is a receiver that speaks our protocol.
  static Discovery from(std::string origin, const net::Reply& reply);

  bool can(std::string_view capability) const;

  // Throws if it has none that can be used.
  std::string endpoint(std::string_view name) const;

  const json::value& control() const { return net::member(document, "control"); }
};

// `token` may be empty.
gateway::WebRequest json_request(std::string method, std::string url, std::string_view token,
                                 std::string body = {});

// Its status, with any reason that it gave. Inert.
std::string describe(const net::Reply& reply);

}  // namespace garth::sessions
