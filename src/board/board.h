#pragma once

#include "board/call.h"
#include "board/server.h"
#include "gateway/web_client.h"

namespace garth::board {

struct Plan {
  Server::Setup server;
  std::string database;
  Settings settings;  // With no origin, it is localhost and the port.
  gateway::WebClient::Setup web;
  std::function<void(const std::string&)> log;

  // Once it listens. The link is empty unless nobody has an account yet.
  std::function<void(const std::string& origin, const std::string& link)> on_ready;
};

// Until a signal ends the process.
[[noreturn]] void serve(Plan plan);

// A link for a new account or, given a name, for another passkey of that one. No board need be running.
std::string invite_from_outside(const std::string& database, const std::string& name);

}  // namespace garth::board
