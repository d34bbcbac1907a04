#include "board/doorkeeper.h"

#include "net/address.h"
#include "sys/clock.h"

namespace garth::board {
namespace {

constexpr std::size_t kMostRemembered = 200'000;

// One subscriber to a network has all of its /64.
std::string network_of(const std::string& address) {
  const auto parsed = net::Address::parse(address);
  sockaddr_storage bytes{};
  if (!parsed || parsed->is_v4() || parsed->to_socket_address(0, bytes) == 0) return address;
  return {reinterpret_cast<const char*>(&reinterpret_cast<const sockaddr_in6&>(bytes).sin6_addr), 8};
}

bool takes_secret(const Route& route) {
  return route.caller != Caller::kAnyone && route.caller != Caller::kStranger;
}

bool is_same_origin(const net::Head& head, std::string_view origin) {
  const std::string_view site = head.fields.get("sec-fetch-site");
  return (site.empty() || site == "same-origin") &&
         (head.fields.count("origin") > 0 ? head.fields.get("origin") == origin : head.method == "GET");
}

}  // namespace

// Another name could be an attacker's, made to point here.
void Doorkeeper::require_our_host(const Request& request) const {
  const std::string origin =
      fmt::format("{}://{}", settings_.is_secure() ? "https" : "http", request.head.fields.get("host"));
  if (origin == settings_.origin) return;
  const auto url = config::WebUrl::parse(origin);
  require(url && url->target == "/" && (url->is_local() || url->origin() == settings_.origin), 421,
          "wrong_host",
          fmt::format("This board is {}. To serve another name, start it with --url.", settings_.origin));
}

void Doorkeeper::admit(const Request& request, const Route& route) {
  if (!route.is_for_any_host) require_our_host(request);
  if ((route.caller == Caller::kBrowser || route.caller == Caller::kStranger) &&
      !is_same_origin(request.head, settings_.origin))
    throw Refusal(403, "wrong_origin", fmt::format("Open the board as {}.", settings_.origin));
  require(is_within_rate(request, route), 429, "rate_limited", "Too many requests. Wait a moment.");
}

bool Doorkeeper::is_within_rate(const Request& request, const Route& route) {
  const std::string_view secret = route.secret_in(request, settings_);
  if (route.caller == Caller::kStranger || (route.caller == Caller::kPairing && secret.empty()))
    return for_strangers_.allows(network_of(request.address));
  if (is_suspect(request, route)) return for_browsers_.allows(network_of(request.address));
  return (route.caller == Caller::kBrowser ? for_browsers_ : for_senders_)
      .allows(secret.empty() || route.caller == Caller::kAnyone ? network_of(request.address)
                                                                : fingerprint(secret));
}

bool Doorkeeper::is_suspect(const Request& request, const Route& route) const {
  const auto until = suspect_until_ms_.find(network_of(request.address));
  return takes_secret(route) && until != suspect_until_ms_.end() && sys::now_ms() < until->second &&
         !proven_.contains(fingerprint(route.secret_in(request, settings_)));
}

void Doorkeeper::note_success(const Request& request, const Route& route) {
  if (proven_.size() == kMostRemembered) proven_.clear();
  if (const std::string_view secret = route.secret_in(request, settings_);
      takes_secret(route) && !secret.empty())
    proven_.insert(fingerprint(secret));
}

void Doorkeeper::note_failure(const Request& request, const Route& route) {
  proven_.erase(fingerprint(route.secret_in(request, settings_)));
  if (for_failures_.allows(network_of(request.address))) return;
  if (suspect_until_ms_.size() == kMostRemembered) suspect_until_ms_.clear();
  suspect_until_ms_[network_of(request.address)] = sys::now_ms() + kMinuteMs;
  throw Refusal(429, "rate_limited",
                "Too many wrong tokens have come from this address. Check this one, and wait a moment.");
}

std::string address_beyond_proxy(const Request& request) {
  std::string address = request.address;
  for (const net::Field& field : request.head.fields) {
    if (!field.is("x-forwarded-for")) continue;
    // All but the last are the client's own claims.
    const std::string last(trimmed(std::string_view(field.value).substr(field.value.rfind(',') + 1)));
    const auto peer = net::Address::parse(request.address);
    if (peer && !peer->is_public() && net::Address::parse(last)) address = last;
  }
  return address;
}

}  // namespace garth::board
