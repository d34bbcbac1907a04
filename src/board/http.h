#pragma once

#include <string>

#include "net/http.h"
#include "net/json.h"
#include "sys/error.h"

namespace garth::board {

struct Request {
  net::Head head;
  std::string body;
  std::string address;  // Of the client.

  // Decoded. Empty when it is absent.
  std::string query(std::string_view name) const;
  std::string_view cookie(std::string_view name) const;
  std::string_view bearer() const;
};

struct Response {
  int status = 204;
  std::string body;
  std::string_view type = "application/json";
  net::Fields fields;
};

inline Response reply(int status, const json::value& body) {
  return {.status = status, .body = json::serialize(body)};
}

// A request that the board will not take. Its text is a sentence for people.
class Refusal : public Error {
 public:
  Refusal(int status, std::string_view reason, const std::string& detail)
      : Error(detail), status_(status), reason_(reason) {}

  Response response(json::object more = {}) const;

 private:
  int status_;
  std::string_view reason_;  // A literal.
};

inline void require(bool holds, int status, const char* reason, std::string_view detail) {
  if (!holds) throw Refusal(status, reason, std::string(detail));
}

inline void require_form(bool holds, std::string_view detail) {
  require(holds, 400, "malformed", detail);
}

// Throws unless there is one.
template <class T>
T found(std::optional<T> thing, std::string_view detail) {
  if (!thing) throw Refusal(404, "not_found", std::string(detail));
  return std::move(*thing);
}

}  // namespace garth::board
