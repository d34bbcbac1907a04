#pragma once

#include "board/call.h"
#include "board/pool.h"

namespace garth::board {

enum class Caller : std::uint8_t {
  kAnyone,
  kPairing,   // Its handler checks the bearer.
  kStranger,  // On the page, and not yet signed in.
  kBrowser,
  kSink,
  kMachine,
};

struct Route {
  std::string_view method;
  std::string path;  // With a final slash, anything after it is the tail.
  Caller caller;
  Intent intent;
  Response (*handle)(const Call&);
  std::size_t most_bytes = 65'536;

  // Of its token. Empty if it needs none.
  std::string_view kind() const;
};

// Null when there is none.
const Route* find_route(std::string_view method, std::string_view path);

}  // namespace garth::board
