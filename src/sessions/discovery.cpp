#include "sessions/discovery.h"

#include "sys/error.h"
#include "sys/text.h"

namespace garth::sessions {

config::WebUrl Discovery::parse_address(std::string_view text) {
  text = trimmed(text);
  const auto url =
      config::WebUrl::parse(text.contains("://") ? std::string(text) : fmt::format("https://{}", text));
  if (!url && text.contains('@')) fail("a receiver's URL can have no login; give its token with --token");
  if (!url) fail("{} is no receiver's address: {}", inert(text), url.error());
  return *url;
}

gateway::WebRequest Discovery::request_for(std::string_view origin) {
  return json_request("GET", fmt::format("{}/.well-known/sessionpipe", origin), "");
}

Discovery Discovery::from(std::string origin, const net::Reply& reply) {
  Discovery found{.origin = std::move(origin), .document = net::parse_json(reply.body)};
  if (reply.head.status != 200 || !net::has(found.document, "protocol"))
    fail("{} is no sessionpipe receiver (it answered {}); check the address", found.origin,
         reply.head.status);
  if (!contains(net::items_at(found.document, "protocol"), json::value(1)))
    fail("{} does not speak protocol 1; upgrade garth", found.origin);
  return found;
}

bool Discovery::can(std::string_view capability) const {
  return contains(net::items_at(document, "capabilities"), json::value(capability));
}

std::string Discovery::endpoint(std::string_view name) const {
  const std::string_view given = net::text_at(net::member(document, "endpoints"), name);
  const auto url =
      config::WebUrl::parse(given.starts_with('/') ? origin + std::string(given) : std::string(given));
  // A receiver elsewhere must not aim us at this machine's own services.
  if (!url || (url->is_local() && !parse_address(origin).is_local()))
    fail("{} has no {} endpoint that can be used", origin, name);
  return url->text();
}

gateway::WebRequest json_request(std::string method, std::string url, std::string_view token,
                                 std::string body) {
  gateway::WebRequest request{.method = std::move(method), .url = std::move(url), .body = std::move(body)};
  request.fields.set("Sessionpipe-Protocol", "1");
  if (!request.body.empty()) request.fields.set("Content-Type", "application/json");
  if (!token.empty()) request.fields.set("Authorization", fmt::format("Bearer {}", token));
  return request;
}

std::string describe(const net::Reply& reply) {
  const json::value body = net::parse_json(reply.body);
  const std::string_view reason = net::text_at(body, net::has(body, "detail") ? "detail" : "reason");
  return fmt::format("it answered {}{}{}", reply.head.status, reason.empty() ? "" : ": ",
                     inert(first_bytes(reason, 200)));
}

}  // namespace garth::sessions
