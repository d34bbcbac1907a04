#include "control/mailbox.h"

#include <algorithm>

#include "control/hello.h"
#include "control/ledger.h"
#include "control/verifier.h"
#include "net/digest.h"
#include "net/waiting.h"
#include "redact/pii.h"
#include "redact/secrets.h"
#include "sessions/tiers.h"
#include "sys/error.h"
#include "sys/text.h"
#include "sys/unicode.h"

namespace garth::control {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostAcks = 1000;

net::Clock::duration backoff(int failures) {
  constexpr auto kSteps = std::to_array({1000ms, 2000ms, 5000ms, 10'000ms, 15'000ms});
  // Spread, so that a fleet does not come back all at once.
  const int percent = 75 + (static_cast<unsigned char>(net::random_bytes(1)[0]) % 51);
  return kSteps.at(std::min<std::size_t>(failures, kSteps.size() - 1)) * percent / 100;
}

bool is_final(const json::object& ack) {
  return ack.at("outcome") != "taken" && ack.at("outcome") != "progress";
}

std::string why_not(const net::Reply& reply) {
  if (reply.head.status == 401)
    return "it no longer knows this machine; pair again, or run: garth control off";
  return reply.head.status == 0 ? reply.body : sessions::describe(reply);
}

}  // namespace

void Mailbox::renew(const Receiver& receiver) {
  const bool is_same = receiver.token == receiver_.token && receiver.endpoint == receiver_.endpoint &&
                       receiver.machine == receiver_.machine;
  receiver_ = receiver;
  if (is_same && trouble_.empty()) return;
  net::spawn(executor_, keep_polling(shared_from_this(), ++era_));
  retry_.notify();
}

void Mailbox::open() {
  for (auto& [id, stored] : Ledger(setup_.desk.store).unsent(receiver_.origin)) {
    if (stored.is_object()) {
      acks_.push_back(std::move(stored.get_object()));
    } else {
      ack(id,
          ack_of("failed", "the daemon ended while this was under way; the agent may or may not have had it"),
          true);
    }
  }
  for (auto* task : {keep_greeting, keep_acking}) net::spawn(executor_, task(shared_from_this()));
  net::spawn(executor_, keep_polling(shared_from_this(), era_));
}

void Mailbox::close() {
  is_closed_ = true;
  ++era_;
  for (net::Signal* signal : {&acks_changed_, &greeting_changed_, &retry_}) signal->notify();
}

void Mailbox::greet_within(net::Clock::duration delay) {
  next_greeting_ = std::min(next_greeting_, net::Clock::now() + delay);
  greeting_changed_.notify();
}

gateway::WebRequest Mailbox::request_to(std::string_view method, std::string_view path,
                                        const json::value& body) const {
  return sessions::json_request(std::string(method), receiver_.endpoint + std::string(path), receiver_.token,
                                body.is_null() ? "" : inert_json(json::serialize(body)));
}

net::Task<net::Reply> Mailbox::ask(gateway::WebRequest request) const {
  net::Reply reply;
  try {
    const auto client = setup_.client();
    auto asking = client->ask(std::move(request));
    reply = co_await std::move(asking);
  } catch (const std::exception& error) {
    reply.body = error.what();
  }
  co_return reply;
}

net::Task<> Mailbox::keep_greeting(std::shared_ptr<Mailbox> self) {
  for (int failures = 0; !self->is_closed_;) {
    if (const auto left = self->next_greeting_ - net::Clock::now(); left > 0s) {
      co_await net::await_signal(self->executor_, self->greeting_changed_, left);
      continue;
    }
    self->next_greeting_ = net::Clock::now() + 10min;
    net::Reply reply;
    try {
      Settings settings = Settings::read(self->setup_.desk.store);
      json::object hello = self->setup_.describe_machine(settings, self->receiver_.is_garths);
      if (hides_people_from(self->setup_.desk.store, self->receiver_.origin))
        hide_people(hello, self->setup_.desk.folders);
      json::array& keys = hello["keys"].emplace_array();
      if (const Receiver* receiver = settings.receiver(self->receiver_.origin)) {
        for (const TrustedKey& key : receiver->keys) keys.emplace_back(key.id());
      }
      auto asking = self->ask(self->request_to("POST", "/hello", hello));
      reply = co_await std::move(asking);
    } catch (const std::exception& error) {
      self->setup_.log(error.what());
    }
    const int status = reply.head.status;
    failures = status == 0 || status == 429 || status >= 500 ? failures + 1 : 0;
    if (failures > 0) self->greet_within(backoff(failures - 1));
    self->has_greeted_ = true;
    self->acks_changed_.notify();
  }
}

net::Task<> Mailbox::keep_polling(std::shared_ptr<Mailbox> self, int era) {
  const std::int64_t wait = self->receiver_.wait_seconds;
  for (int failures = self->trouble_.empty() ? 0 : 1; self->era_ == era;) {
    // A message that is not yet acked would come again at once.
    for (const auto end = net::Clock::now() + 1s;
         (self->has_acks() || !self->has_greeted_) && net::Clock::now() < end;)
      co_await net::await_signal(self->executor_, self->acks_changed_, end - net::Clock::now());
    if (self->era_ != era) break;
    const auto began = net::Clock::now();
    auto request = self->request_to(
        "GET", fmt::format("?machine={}&wait={}", self->receiver_.machine, failures > 0 ? 1 : wait));
    request.limit = std::chrono::seconds(wait + 10);
    auto asking = self->ask(std::move(request));
    const net::Reply reply = co_await std::move(asking);
    if (self->era_ != era) break;
    net::Clock::duration rest{};
    if (reply.head.status / 100 != 2) {
      if (std::exchange(self->trouble_, why_not(reply)) != why_not(reply))
        self->setup_.log(self->receiver_.origin + ": " + self->trouble_);
      rest = reply.head.status == 401 ? net::Clock::duration(1min * (1 << std::min(failures, 5)))
                                      : backoff(failures);
      ++failures;
    } else {
      self->trouble_.clear();
      if (std::exchange(failures, 0) > 0) {
        self->greet_within({});
        self->retry_.notify();
        self->setup_.on_back(self->receiver_.origin);
      }
      if (!self->take_all(net::parse_json(reply.body))) rest = began + 500ms - net::Clock::now();
    }
    if (rest > 0s) co_await net::pause(self->executor_, rest);
  }
}

bool Mailbox::take_all(const json::value& body) {
  std::set<std::string> ids;
  bool has_new = false;
  for (const json::value& message : net::items_at(body, "messages")) {
    const std::string id(net::text_at(message, "id"));
    if (id.size() > 64 || !is_word(id, "-_") || !ids.insert(id).second || acks_.size() >= kMostAcks) continue;
    has_new = has_new || !last_ids_.contains(id);
    try {
      take(message, id);
    } catch (const std::exception& error) {
      // No ack, since it may be under way. It comes again.
      setup_.log(error.what());
    }
  }
  last_ids_ = std::move(ids);
  return has_new;
}

void Mailbox::take(const json::value& message, const std::string& id) {
  if (std::ranges::any_of(acks_, [&](const json::object& queued) { return queued.at("id") == id.c_str(); }))
    return;
  Ledger ledger(setup_.desk.store);
  if (const auto earlier = ledger.ack_for(receiver_.origin, id)) {
    ack(id, earlier->is_object() ? earlier->get_object() : ack_of("taken"), false);
    return;
  }
  const std::int64_t now_ms = sys::now_ms();
  const std::int64_t expires_ms =
      sys::parse_iso_time(net::text_at(message, "expires_at")).value_or(INT64_MAX);
  if (expires_ms <= now_ms) {
    ack(id, ack_of("expired"), false);
    return;
  }
  // Afresh, so that a key which was just removed signs nothing more.
  Settings settings = Settings::read(setup_.desk.store);
  const Receiver* receiver = settings.receiver(receiver_.origin);
  if (receiver == nullptr) return;
  const std::int64_t signed_ms =
      net::whole_number_at(net::parse_json(net::text_at(message, "cmd")), "iat").value_or(0);
  Trust trust{.machine = receiver->machine,
              .rp_id = receiver->rp_id,
              .now_ms = now_ms,
              .spend = [&](const std::string& nonce) {
                return ledger.spend(nonce, signed_ms, receiver_.origin, id);
              }};
  for (const TrustedKey& trusted : receiver->keys) {
    if (auto key = Key::parse(trusted.key)) trust.keys.push_back(std::move(*key));
  }
  auto verified = verify(message, trust);
  if (!verified) {
    ack(id, refusal(verified.error().code, verified.error().why), false);
    return;
  }
  const TrustedKey* confirming = receiver->key(verified->confirming_key);
  const auto self = shared_from_this();
  setup_.obey({.command = std::move(verified->command),
               .receiver = receiver_.origin,
               .key_id = confirming != nullptr ? confirming->id() : verified->key_id,
               .is_confirmed = confirming != nullptr && confirming->can_confirm,
               .expires_ms = std::min(expires_ms, signed_ms + kDayMs),
               .ack = [self, id](json::object answer) { self->ack(id, std::move(answer), true); },
               .fetch = std::bind_front(fetch, self)});
}

net::Task<std::string> Mailbox::fetch(std::shared_ptr<Mailbox> self, Attachment file) {
  auto request = self->request_to("GET", "/files/" + file.sha256);
  request.limit = 5min;
  // With room for the body of a refusal.
  request.most_bytes = std::max<std::size_t>(file.size, 4096);
  auto asking = self->ask(std::move(request));
  net::Reply reply = co_await std::move(asking);
  if (reply.head.status != 200) throw Error(why_not(reply));
  co_return std::move(reply.body);
}

void Mailbox::ack(const std::string& id, json::object ack, bool is_in_ledger) {
  ack["id"] = id;
  ack.emplace("at", sys::iso_time(sys::now_ms()));
  bool hides_people = true;
  try {
    hides_people = hides_people_from(setup_.desk.store, receiver_.origin);
  } catch (const std::exception& error) {
    setup_.log(error.what());
  }
  for (const auto& [key, longest] : {std::pair{"reply", sessions::kLongestSpeech}, {"detail", 500}}) {
    if (!ack.contains(key)) continue;
    const std::string text = redact::secrets(ack[key].as_string());
    ack[key] = cut_start(hides_people ? redact::pii(text, setup_.desk.folders.home.native()) : text, longest);
  }
  try {
    if (is_in_ledger && is_final(ack)) Ledger(setup_.desk.store).finish(receiver_.origin, ack);
  } catch (const std::exception& error) {
    setup_.log(error.what());
  }
  if (ack["outcome"] == "progress" && acks_.size() > 2) return;
  acks_.push_back(std::move(ack));
  acks_changed_.notify();
}

net::Task<> Mailbox::keep_acking(std::shared_ptr<Mailbox> self) {
  for (int failures = 0; !self->is_closed_;) {
    if (self->acks_.empty()) {
      co_await self->acks_changed_.wait();
      continue;
    }
    // One at a time, so that one which it won't take holds up no other.
    const json::object ack = self->acks_.front();
    json::object body;
    body["acks"].emplace_array().emplace_back(ack);
    auto asking = self->ask(self->request_to("POST", "/ack", body));
    const net::Reply reply = co_await std::move(asking);
    const int status = reply.head.status;
    if ((status == 0 || status == 401 || status == 429 || status >= 500) && ack.at("outcome") != "progress") {
      co_await net::await_signal(self->executor_, self->retry_, backoff(failures++));
      continue;
    }
    failures = 0;
    self->acks_.pop_front();
    self->acks_changed_.notify();
    try {
      if (is_final(ack)) Ledger(self->setup_.desk.store).note_sent(self->receiver_.origin, ack);
    } catch (const std::exception& error) {
      self->setup_.log(error.what());
    }
  }
}

}  // namespace garth::control
