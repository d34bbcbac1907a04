#include "config/web_url.h"

#include <array>

#include <boost/url/parse.hpp>

#include "sys/text.h"

namespace garth::config {

Parsed<WebUrl> WebUrl::parse(std::string_view text) {
  const auto url = boost::urls::parse_absolute_uri(text);
  const bool tls = url && url->scheme_id() == boost::urls::scheme::https;
  if (!url || (!tls && url->scheme_id() != boost::urls::scheme::http) || url->has_userinfo())
    return std::unexpected("write an https URL, and give any login as a header");
  const auto server =
      Endpoint::parse(std::string(url->encoded_host_and_port()), tls ? kHttpsPort : kHttpPort);
  if (!server) return std::unexpected(server.error());
  const std::string target(url->encoded_target());
  WebUrl parsed{.server = *server, .tls = tls, .target = target.starts_with('/') ? target : "/" + target};
  if (!tls && !parsed.is_local()) return std::unexpected("plain http is only for localhost; use https");
  return parsed;
}

std::string WebUrl::origin() const {
  return tls ? "https://" + server.short_text(kHttpsPort) : "http://" + server.short_text(kHttpPort);
}

bool WebUrl::is_local() const {
  return contains(std::to_array<std::string_view>({"localhost", "127.0.0.1", "::1"}), server.host.text());
}

}  // namespace garth::config
