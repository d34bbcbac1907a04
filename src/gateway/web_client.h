#pragma once

#include <map>

#include "config/web_url.h"
#include "gateway/upstreams.h"

namespace garth::gateway {

struct WebRequest {
  std::string method = "GET";
  std::string url;
  net::Fields fields;
  std::string body;
  net::Clock::duration limit = std::chrono::seconds(15);
  std::size_t most_bytes = std::size_t{8} << 20;  // Of the answer's body.
  bool may_be_private = true;
};

// garth's own requests to the person's servers, through their proxy and over kept connections. It follows no
// redirect.
class WebClient {
 public:
  struct Setup {
    Environment environment;
    net::Roots roots;
    std::map<config::Endpoint, config::Endpoint> connect_to;
  };

  WebClient(const net::Executor& executor, Setup setup);

  // Throws if there is no whole answer. A request may arrive twice, when a kept connection breaks.
  net::Task<net::Reply> ask(WebRequest request);

  // For a caller with no loop of its own.
  static net::Reply ask_once(Setup setup, WebRequest request);

 private:
  struct Way {
    Way(const net::Executor& executor, const Environment& environment)
        : connector(executor, environment), upstreams(executor, connector) {}
    Connector connector;
    Upstreams upstreams;
  };

  net::Executor executor_;
  Setup setup_;
  Way outward_;
  Way local_;  // What is for this machine must not go to a proxy.
};

}  // namespace garth::gateway
