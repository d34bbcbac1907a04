#include "board/server.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <boost/beast/http/status.hpp>
#include <openssl/ssl.h>

#include "net/address.h"
#include "net/deadline.h"
#include "sys/folder_walk.h"

namespace garth::board {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kMostConnections = 50'000;
constexpr std::size_t kMostBytesHeld = std::size_t{512} << 20;
constexpr std::size_t kBytesPerSecond = 32'768;  // Of the slowest client that is waited for.
constexpr auto kLongestIdle = 75s;  // Over the minute for which load balancers keep a connection.

constexpr std::string_view kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
    "connect-src 'self'; manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types sw";

std::string address_of(int socket) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  ::getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size);
  const auto address = net::Address::from(reinterpret_cast<const sockaddr&>(peer));
  return address ? address->text() : "";
}

std::string signature_at(const Path& file) {
  const auto status = sys::status_of(file);
  return status ? sys::signature_of(*status) : "";
}

net::Owned<SSL_CTX> load_identity(const Server::Setup& setup) {
  net::Owned<SSL_CTX> context(::SSL_CTX_new(::TLS_server_method()));
  net::require_openssl(context && SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) == 1,
                       "set up TLS");
  ::SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  net::require_openssl(::SSL_CTX_use_certificate_chain_file(context.get(), setup.certificate.c_str()) == 1,
                       "read a PEM certificate from " + inert(setup.certificate.native()));
  net::require_openssl(
      ::SSL_CTX_use_PrivateKey_file(context.get(), setup.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
          ::SSL_CTX_check_private_key(context.get()) == 1,
      "read that certificate's key from " + inert(setup.key.native()));
  return context;
}

void require_fit(std::size_t size, std::size_t limit) {
  if (size > limit) throw Refusal(413, "too_large", fmt::format("A body here is at most {} bytes.", limit));
}

// Closing on unread bytes sends a reset, and a client that was refused early would lose its answer.
net::Task<> discard_the_rest(net::Executor executor, net::Stream& stream) {
  const net::Deadline deadline(executor, stream, 10s);
  for (bool has_more = true; has_more;) {
    stream.input().clear();
    has_more = co_await stream.fill_within(2s);
  }
}

}  // namespace

Exchange::Exchange(net::Executor executor, net::Http1Leg& leg, std::string address, std::size_t& bytes_held)
    : request{.head = leg.head(), .address = std::move(address)},
      executor_(std::move(executor)),
      leg_(leg),
      bytes_held_(bytes_held) {}

std::size_t Exchange::body_size(std::size_t limit) const {
  const std::size_t size =
      request.head.framing == net::Framing::kChunked ? limit : request.head.length.value_or(0);
  require_fit(size, limit);
  return size;
}

net::Task<> Exchange::read_body(std::size_t limit) {
  if (request.head.framing == net::Framing::kNoBody) co_return;
  const std::size_t size = body_size(limit);
  if (size > kSmallBody) {
    require(bytes_held_ + size <= kMostBytesHeld, 503, "busy", "The board is busy; try again.");
    bytes_held_ += own_bytes_ = size;
  }
  const net::Deadline deadline(executor_, leg_, 20s + std::chrono::seconds(size / kBytesPerSecond));
  if (size > 0 && request.head.fields.lists("expect", "100-continue")) {
    net::Head go_on{.status = 100, .reason = "Continue"};
    leg_.write_head(go_on);
    co_await leg_.send("", nullptr);
  }
  net::Buffer body;
  const net::Progress progress = co_await net::await_body(leg_, body, size);
  require_fit(body.size(), limit);
  require_form(progress == net::Progress::kDone, "The body did not all arrive.");
  request.body = body.view();
}

net::Head Exchange::head_for(Response& response) {
  namespace http = boost::beast::http;
  has_answered_ = true;
  net::Head head{.status = response.status,
                 .reason = std::string(http::obsolete_reason(static_cast<http::status>(response.status))),
                 .fields = std::move(response.fields)};
  if (!response.body.empty()) head.fields.set("Content-Type", response.type);
  if (head.fields.count("Cache-Control") == 0) head.fields.set("Cache-Control", "no-store");
  head.fields.insert(head.fields.end(), {{"Content-Security-Policy", std::string(kPolicy)},
                                         {"X-Content-Type-Options", "nosniff"},
                                         {"Referrer-Policy", "same-origin"},
                                         {"Cross-Origin-Resource-Policy", "same-origin"}});
  return head;
}

net::Task<> Exchange::answer(Response response) {
  net::Head head = head_for(response);
  if (request.head.method == "HEAD") {
    head.length = response.body.size();
    response.body.clear();
  }
  const net::Deadline deadline(executor_, leg_,
                               30s + std::chrono::seconds(response.body.size() / kBytesPerSecond));
  co_await net::send_whole(leg_, head, response.body);
}

void Exchange::begin_stream(std::string_view type) {
  Response response{.status = 200};
  net::Head head = head_for(response);
  head.fields.set("Content-Type", type);
  head.fields.set("X-Accel-Buffering", "no");
  head.framing = net::Framing::kChunked;
  leg_.write_head(head);
}

net::Task<bool> Exchange::send(std::string text) {
  const net::Deadline deadline(executor_, leg_, 30s);
  co_return co_await leg_.send(text, nullptr);
}

Server::Server(const net::Executor& executor, Setup setup, Handler handler)
    : executor_(executor),
      setup_(std::move(setup)),
      handler_(std::move(handler)),
      tls_(setup_.certificate.empty() ? nullptr : load_identity(setup_)),
      listener_(executor, open_socket(), [this](sys::Fd socket) {
        if (connections_ < kMostConnections) net::spawn(executor_, serve(std::move(socket)));
      }) {}

sys::Fd Server::open_socket() {
  const std::string& host = setup_.address.host.text();
  const auto address = net::Address::parse(host == "localhost" ? "127.0.0.1" : host);
  if (!address) fail("--listen takes an IP address and a port, as in 127.0.0.1:7878");
  sys::Fd socket(check(::socket(address->family(), SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_storage local{};
  socklen_t size = address->to_socket_address(setup_.address.port, local);
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&local), size) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0)
    fail("can't listen on {}: {}; choose another address with --listen", setup_.address.text(),
         std::generic_category().message(errno));
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&local), &size);
  port_ = ntohs(reinterpret_cast<const sockaddr_in&>(local).sin_port);
  return socket;
}

net::Owned<SSL> Server::tls_session() {
  const std::string signature = signature_at(setup_.certificate) + signature_at(setup_.key);
  try {
    if (std::exchange(tls_signature_, signature) != signature) tls_ = load_identity(setup_);
  } catch (const std::exception&) {
    net::take_openssl_error();  // Only one of the two has been renewed so far.
  }
  net::Owned<SSL> session(::SSL_new(tls_.get()));
  net::require_openssl(session != nullptr, "start a TLS session");
  ::SSL_set_accept_state(session.get());
  return session;
}

net::Task<> Server::serve(sys::Fd socket) {
  ++connections_;
  try {
    net::Stream stream(executor_, std::move(socket));
    co_await converse(stream);
    stream.finish_sending();
    co_await discard_the_rest(executor_, stream);
  } catch (const std::exception&) {
    net::take_openssl_error();  // It is this client's loss alone.
  }
  --connections_;
}

net::Task<> Server::converse(net::Stream& stream) {
  if (tls_) {
    const net::Deadline deadline(executor_, stream, 15s);
    auto greeting = stream.handshake(tls_session());
    const bool is_secure = co_await std::move(greeting);
    if (!is_secure) co_return;
  }
  const std::string address = address_of(stream.fd());
  net::Http1Leg leg(stream);
  do {
    leg.expect_request();
    stream.shrink();
    net::Progress progress{};
    {
      const net::Deadline deadline(executor_, leg, kLongestIdle);
      progress = co_await net::await_head(leg);
    }
    if (progress == net::Progress::kNeedMore) co_return;
    Exchange exchange(executor_, leg, address, bytes_held_);
    if (progress == net::Progress::kMalformed) {
      auto refusing = exchange.answer(Refusal(400, "malformed", "That is not HTTP.").response());
      co_await std::move(refusing);
      co_return;
    }
    // Or the connection would not be kept after an answer that read no body.
    if (net::Buffer none; leg.head().framing == net::Framing::kNoBody) leg.read_body(none);
    co_await handler_(exchange);
  } while (leg.is_reusable());
}

}  // namespace garth::board
