#pragma once

#include <string>

#include "config/host.h"

namespace garth::config {

// Where garth itself sends something: by https, or by http to this machine.
struct WebUrl {
  Endpoint server;
  bool tls = true;
  std::string target;

  static Parsed<WebUrl> parse(std::string_view text);

  // As a browser writes it.
  std::string origin() const;
  std::string text() const { return origin() + target; }

  bool is_local() const;
};

}  // namespace garth::config
