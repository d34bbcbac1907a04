#pragma once

#include "board/http.h"
#include "board/tokens.h"
#include "config/web_url.h"

namespace garth::board {

constexpr std::string_view kWirePath = "/api/sessionpipe/v1";
constexpr std::int64_t kMostEvents = 50;
constexpr std::size_t kMostBatchBytes = 262'144;
constexpr std::int64_t kLongestWaitSeconds = 25;

struct Settings {
  std::string origin;  // As people reach it.
  std::string rp_id;
  int most_tier = 3;
  std::int64_t keep_days = 30;
  std::int64_t keep_bytes = std::int64_t{4} << 30;  // For each account.
  std::string push_key;                             // The public one.

  bool is_secure() const { return origin.starts_with("https:"); }
  std::string_view cookie_name() const { return is_secure() ? "__Host-garth" : "garth"; }
};

// Something for the phones of an account.
struct Alert {
  std::string account;
  std::string title;
  std::string body;
  std::string session;
};

// What follows from a request, once it has been committed.
struct Aftermath {
  std::string news;
  std::vector<Alert> alerts;
  std::int64_t events = 0;
};

// A request that has passed its route's checks, on a thread of the database's.
struct Call {
  Sql& sql;
  const Settings& settings;
  const Request& request;
  std::string_view tail;  // Of the path, for a route that ends in a slash.
  const json::value& body;
  const Token& who;
  Aftermath& after;

  std::string_view text(std::string_view key) const { return net::text_at(body, key); }

  // Throws unless the body has a line of plain text there.
  std::string name_at(std::string_view key) const;

  void announce(std::string_view topic, std::string_view item) const;
};

}  // namespace garth::board
