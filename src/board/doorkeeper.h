#pragma once

#include <unordered_set>

#include "board/route_table.h"
#include "sys/rate_limit.h"

namespace garth::board {

// The checks that need no database: of host, origin and rate. Each throws a Refusal.
class Doorkeeper {
 public:
  explicit Doorkeeper(const Settings& settings) : settings_(settings) {}

  void require_our_host(const Request& request) const;
  void admit(const Request& request, const Route& route);

  // Whether its address has failed too often, and its secret has not worked here yet.
  bool is_suspect(const Request& request, const Route& route) const;
  void note_success(const Request& request, const Route& route);
  void note_failure(const Request& request, const Route& route);

 private:
  bool is_within_rate(const Request& request, const Route& route);

  const Settings& settings_;
  RateLimit for_strangers_{60, 1};
  RateLimit for_browsers_{600, 200};
  RateLimit for_senders_{5000, 2500};
  RateLimit for_failures_{500, 1};
  std::unordered_map<std::string, std::int64_t> suspect_until_ms_;  // By network.
  std::unordered_set<std::string> proven_;                          // Fingerprints.
};

// The client's, as a proxy on a private address tells it.
std::string address_beyond_proxy(const Request& request);

}  // namespace garth::board
