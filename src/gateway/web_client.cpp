#include "gateway/web_client.h"

#include "net/deadline.h"
#include "sys/error.h"

namespace garth::gateway {
namespace {

net::Task<> keep_reply(net::Task<net::Reply> asking, std::optional<net::Reply>& reply) {
  reply = co_await std::move(asking);
}

}  // namespace

WebClient::WebClient(const net::Executor& executor, Setup setup)
    : executor_(executor),
      setup_(std::move(setup)),
      outward_(executor, setup_.environment),
      local_(executor, {}) {}

net::Task<net::Reply> WebClient::ask(WebRequest request) {
  const auto url = config::WebUrl::parse(request.url);
  if (!url) throw Error(url.error());
  const auto redirected = setup_.connect_to.find(url->server);
  const Route route{.server = url->server,
                    .dial = redirected != setup_.connect_to.end() ? redirected->second : url->server,
                    .tls = url->tls,
                    .may_be_private = request.may_be_private};
  Way& way = url->is_local() ? local_ : outward_;
  way.connector.configure(setup_.roots);
  way.upstreams.close_expired(net::Clock::now());

  net::Head head{.method = request.method, .target = url->target, .fields = std::move(request.fields)};
  head.fields.set("Host", route.authority());
  if (head.fields.count("User-Agent") == 0) head.fields.set("User-Agent", "garth");
  const auto end = net::Clock::now() + request.limit;
  for (Upstream server = way.upstreams.reuse(route);; server.reset()) {
    const bool was_kept = server != nullptr;
    if (!was_kept) {
      auto connected = co_await way.upstreams.connect(route);
      if (!connected) throw Error(connected.error().message);
      server = std::move(*connected);
    }
    const net::Deadline deadline(executor_, *server, end - net::Clock::now());
    co_await net::send_whole(*server, head, request.body);
    net::Progress progress = co_await net::await_head(*server);
    if (progress == net::Progress::kNeedMore && was_kept && net::Clock::now() < end) continue;
    net::Buffer body;
    if (progress == net::Progress::kDone)
      progress = co_await net::await_body(*server, body, request.most_bytes);
    if (body.size() > request.most_bytes) fail("the answer from {} is too long", route.server.short_text());
    if (progress != net::Progress::kDone) fail("got no usable answer from {}", route.server.short_text());
    net::Reply reply{.head = server->head(), .body = std::string(body.view())};
    way.upstreams.keep(route, std::move(server));
    co_return reply;
  }
}

net::Reply WebClient::ask_once(Setup setup, WebRequest request) {
  net::Loop loop(1);
  WebClient client(loop.get_executor(), std::move(setup));
  std::optional<net::Reply> reply;
  net::spawn(loop.get_executor(), keep_reply(client.ask(std::move(request)), reply));
  while (!reply) loop.run_one();
  return std::move(*reply);
}

}  // namespace garth::gateway
