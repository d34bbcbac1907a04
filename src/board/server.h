#pragma once

#include <functional>

#include "board/http.h"
#include "config/host.h"
#include "net/http1.h"
#include "net/listener.h"
#include "net/openssl.h"
#include "sys/files.h"

namespace garth::board {

// One request, from when its head has been read.
class Exchange {
 public:
  // Larger bodies share a fixed room.
  static constexpr std::size_t kSmallBody = 65'536;

  Exchange(net::Executor executor, net::Http1Leg& leg, std::string address, std::size_t& bytes_held);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { bytes_held_ -= own_bytes_; }

  Request request;

  // The most that it can be. Throws a Refusal if its head says that it is longer than `limit`.
  std::size_t body_size(std::size_t limit) const;

  // Throws a Refusal if it is longer, or does not come.
  net::Task<> read_body(std::size_t limit);

  net::Task<> answer(Response response);

  // For an answer that goes on. False once the client has gone.
  void begin_stream(std::string_view type);
  net::Task<bool> send(std::string text);

  bool has_answered() const { return has_answered_; }
  bool has_client_left() { return leg_.peer_has_left(); }

 private:
  net::Head head_for(Response& response);

  net::Executor executor_;
  net::Http1Leg& leg_;
  std::size_t& bytes_held_;
  std::size_t own_bytes_ = 0;
  bool has_answered_ = false;
};

// HTTP/1.1, plain or with the person's own certificate.
class Server {
 public:
  struct Setup {
    config::Endpoint address;
    Path certificate;  // Both are read again when they change.
    Path key;
  };

  using Handler = std::function<net::Task<>(Exchange&)>;

  Server(const net::Executor& executor, Setup setup, Handler handler);

  std::uint16_t port() const { return port_; }
  std::int64_t connections() const { return connections_; }

 private:
  sys::Fd open_socket();
  net::Owned<SSL> tls_session();
  net::Task<> serve(sys::Fd socket);
  net::Task<> converse(net::Stream& stream);

  net::Executor executor_;
  Setup setup_;
  Handler handler_;
  std::uint16_t port_ = 0;
  std::int64_t connections_ = 0;
  std::size_t bytes_held_ = 0;
  net::Owned<SSL_CTX> tls_;
  std::string tls_signature_;
  net::Listener listener_;
};

}  // namespace garth::board
