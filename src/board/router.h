#pragma once

#include <map>

#include "board/doorkeeper.h"
#include "board/hub.h"
#include "board/notifier.h"
#include "board/server.h"

namespace garth::board {

// Takes a request to its handler, in its route's manner, once its token has been checked.
class Router {
 public:
  struct Setup {
    const Settings& settings;
    Pool& pool;
    Hub& hub;
    Notifier& notifier;
    bool is_behind_proxy = false;
    std::function<std::int64_t()> connections;
    std::function<void(const std::string&)> log;
  };

  Router(net::Executor executor, Setup setup) : executor_(std::move(executor)), setup_(std::move(setup)) {}

  net::Task<> serve(Exchange& exchange);

 private:
  net::Task<Response> respond(Exchange& exchange);
  net::Task<Response> call(const Route& route, const Request& request, Token& who);
  net::Task<Response> poll(Exchange& exchange, const Route& route);
  net::Task<> stream_news(Exchange& exchange, const Route& route, Token& who);
  std::string metrics() const;

  net::Executor executor_;
  Setup setup_;
  Doorkeeper doorkeeper_{setup_.settings};
  std::map<int, std::int64_t> answers_;             // By status.
  std::map<std::string, std::int64_t> bytes_held_;  // By account.
  std::int64_t events_ = 0;
  std::int64_t polls_ = 0;
  std::int64_t pages_ = 0;
};

}  // namespace garth::board
