#pragma once

#include "board/rate_limit.h"
#include "board/route_table.h"

namespace garth::board {

// The checks that need no database: of host, origin and rate. Each throws a Refusal.
class Doorkeeper {
 public:
  explicit Doorkeeper(const Settings& settings) : settings_(settings) {}

  void require_our_host(const Request& request) const;
  void admit(const Request& request, const Route& route);

 private:
  bool is_within_rate(const Request& request, const Route& route);

  const Settings& settings_;
  RateLimit for_strangers_{60, 1};
  RateLimit for_browsers_{600, 200};
  RateLimit for_senders_{5000, 2500};
};

// The client's, as a proxy on a private address tells it.
std::string address_beyond_proxy(const Request& request);

}  // namespace garth::board
