#pragma once

#include "board/call.h"
#include "board/pool.h"
#include "board/server.h"

namespace garth::board {

enum class Caller : std::uint8_t {
  kAnyone,
  kPairing,   // Its handler checks the bearer.
  kStranger,  // On the page, and not yet signed in.
  kBrowser,
  kSink,
  kMachine,
};

enum class Manner : std::uint8_t {
  kOnce,
  kPoll,     // Its handler is asked again, until it has something or the wait is over.
  kLive,     // Its handler only lets the caller in, to a stream of news.
  kMetrics,  // Likewise, to the counts.
};

struct Route {
  std::string_view method;
  std::string path;  // With a final slash, anything after it is the tail.
  Caller caller;
  Intent intent;
  Response (*handle)(const Call&);
  std::size_t most_bytes = Exchange::kSmallBody;
  Manner manner = Manner::kOnce;
  bool is_for_any_host = false;  // Load balancers and scrapers ask each board by its address.

  // Of its token. Empty if it needs none.
  std::string_view kind() const;
  std::string_view secret_in(const Request& request, const Settings& settings) const;
};

// Null when there is none.
const Route* find_route(std::string_view method, std::string_view path);

}  // namespace garth::board
