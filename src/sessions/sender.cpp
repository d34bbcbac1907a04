#include "sessions/sender.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "net/digest.h"
#include "net/encoding.h"
#include "net/waiting.h"
#include "sessions/sink_file.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

constexpr auto kBackoffMs =
    std::to_array<std::int64_t>({2'000, 10'000, kMinuteMs, 5 * kMinuteMs, 30 * kMinuteMs});
constexpr std::int64_t kWrapping = 16;  // The bytes of a batch around its events.

void back_off(delivery::Cursor& cursor, const delivery::Batch& batch, std::string why) {
  cursor.error = std::move(why);
  delivery::try_later(cursor, batch,
                      sys::now_ms() + kBackoffMs.at(std::min(cursor.tries, std::ssize(kBackoffMs) - 1)));
}

gateway::WebRequest request_for(const Sink& sink, const std::vector<std::string>& events) {
  auto request =
      json_request("POST", sink.url, sink.token, fmt::format(R"({{"events":[{}]}})", fmt::join(events, ",")));
  if (const auto key = signing_key(sink.secret)) {
    const std::string id = "msg_" + net::sha256_hex(request.body).substr(0, 32);
    const std::string time = std::to_string(sys::now_ms() / 1000);
    request.fields.set("Webhook-Id", id);
    request.fields.set("Webhook-Timestamp", time);
    request.fields.set(
        "Webhook-Signature",
        "v1," + net::to_base64(net::hmac_sha256(*key, fmt::format("{}.{}.{}", id, time, request.body))));
  }
  return request;
}

}  // namespace

std::string line_for(const json::value& event, View view, std::int64_t most_bytes) {
  constexpr int kMostHalvings = 9;
  for (;; ++view.halvings) {
    const auto visible = shaped(event, view);
    std::string line = visible ? inert_json(json::serialize(*visible)) : "";
    if (std::ssize(line) + kWrapping <= most_bytes || view.halvings == kMostHalvings) return line;
  }
}

Sender::Parcel Sender::pack(const Sink& sink, const delivery::Cursor& cursor) const {
  constexpr std::int64_t kMostLookedAt = 2000;
  Parcel parcel;
  const std::int64_t after = std::max(cursor.position, desk_.store.last_dropped_event());
  parcel.overtaken = after - cursor.position;
  parcel.last = std::max(
      after, std::min(cursor.tries > 0 ? cursor.batch_end : after + kMostLookedAt, desk_.store.last_event()));
  const View view = sink.view(desk_.folders);
  const std::int64_t most_events =
      sink.file.empty() ? std::min(sink.most_events, most_events_) : kMostLookedAt;
  std::int64_t bytes = kWrapping;
  desk_.store.read_events(after, parcel.last, sink.name, [&](std::int64_t id, const json::value& event) {
    std::string line = line_for(event, view, sink.most_bytes);
    if (line.empty()) return true;
    bytes += std::ssize(line) + 1;
    if (parcel.count == most_events || (parcel.count > 0 && bytes > sink.most_bytes)) {
      parcel.last = id - 1;
      return false;
    }
    parcel.events.push_back(std::move(line));
    ++parcel.count;
    return true;
  });
  return parcel;
}

void Sender::heed(const Sink& sink, const net::Reply& reply, const Parcel& parcel, delivery::Cursor& cursor) {
  const int status = reply.head.status;
  const json::value body = net::parse_json(reply.body);
  const auto most_tier = net::whole_number_at(body, "max_tier").value_or(kTopTier);
  const bool is_lowered = most_tier >= 0 && most_tier < sink.view(desk_.folders).tier;
  if (is_lowered && (status == 403 || status / 100 == 2))
    edit_sink(desk_.store, name_, [&](Sink& stored) { stored.most_tier = static_cast<int>(most_tier); });

  if (status / 100 == 2) {
    const auto rejected = net::items_at(body, "rejected");
    const auto skipped = std::min(parcel.count, std::ssize(rejected));
    if (skipped > 0)
      cursor.error = "it rejected an event: " + inert(first_bytes(net::text_at(rejected[0], "reason"), 200));
    cursor.skipped += skipped;
    cursor.delivered += parcel.count - skipped;
    delivery::move_past(cursor, parcel);
    most_events_ = std::min(most_events_, sink.most_events) + 1;
  } else if (status == 401 || (status == 400 && net::text_at(body, "reason") == "unsupported_protocol")) {
    edit_sink(desk_.store, name_, [&](Sink& stored) {
      if (stored.token == sink.token) stored.pause = describe(reply);
    });
  } else if (status == 400 || status == 413) {
    // Halving finds the one event at fault, so that no other goes with it.
    most_events_ = std::max<std::int64_t>(parcel.count / 2, 1);
    if (parcel.count > 1) return;
    cursor.error = describe(reply);
    ++cursor.skipped;
    delivery::move_past(cursor, parcel);
  } else if (status == 429) {
    const auto seconds =
        parse_number<std::int64_t>(trimmed(reply.head.fields.get("retry-after"))).value_or(60);
    cursor.error = describe(reply);
    delivery::try_later(
        cursor, parcel,
        sys::now_ms() + (1000 * std::clamp<std::int64_t>(seconds, 1, delivery::kLongestWaitMs / 1000)));
  } else if (status != 403 || !is_lowered) {
    back_off(cursor, parcel, describe(reply));
  }
}

net::Task<> Sender::rediscover(Sink& sink) {
  const auto client = client_();
  auto asking = client->ask(Discovery::request_for(sink.origin));
  const net::Reply reply = co_await std::move(asking);
  edit_sink(desk_.store, name_, [&](Sink& stored) {
    if (stored.origin != sink.origin) return;
    stored.discovered_ms = sys::now_ms();
    if (reply.head.status == 200) stored.adopt(Discovery::from(sink.origin, reply));
    sink = stored;
  });
}

net::Task<bool> Sender::step(Sink sink) {
  store::Database& database = desk_.store.database();
  const auto stored = delivery::read_cursor(database, name_);
  is_behind_ = stored && sink.pause.empty() && stored->position < desk_.store.last_event();
  if (!stored || !is_behind_ || !delivery::is_due(*stored, sys::now_ms())) co_return false;
  delivery::Cursor cursor = *stored;
  Parcel parcel;
  parcel.last = cursor.position + 1;
  try {
    if (!sink.origin.empty() && std::abs(sys::now_ms() - sink.discovered_ms) > kDayMs)
      co_await rediscover(sink);
    parcel = pack(sink, cursor);
    if (sink.file.empty() && parcel.count > 0) {
      const auto client = client_();
      auto asking = client->ask(request_for(sink, parcel.events));
      const net::Reply reply = co_await std::move(asking);
      heed(sink, reply, parcel, cursor);
    } else {
      if (parcel.count > 0) append_lines(sink.file, parcel.events);
      cursor.delivered += parcel.count;
      delivery::move_past(cursor, parcel);
    }
  } catch (const std::exception& error) {
    back_off(cursor, parcel, error.what());
  }
  // Unless the sink was removed meanwhile, or added anew.
  desk_.store.transaction([&] {
    if (const auto now = delivery::read_cursor(database, name_); now && now->position == stored->position)
      delivery::write_cursor(database, name_, cursor);
  });
  co_return true;
}

net::Task<> Sender::run(std::shared_ptr<Sender> sender) {
  while (true) {
    bool has_moved = false;
    std::int64_t wait_ms = kMinuteMs;
    try {
      auto sink = find_sink(sender->desk_.store, sender->name_);
      if (!sink) break;
      sender->is_sending_ = true;
      has_moved = co_await sender->step(std::move(*sink));
      if (const auto cursor = delivery::read_cursor(sender->desk_.store.database(), sender->name_);
          cursor && sender->is_behind_)
        wait_ms = std::clamp<std::int64_t>(cursor->next_try_ms - sys::now_ms(), 1, kMinuteMs);
    } catch (const std::exception&) {
      wait_ms = kBackoffMs.front();  // The store is busy or full, which the daemon reports.
    }
    sender->is_sending_ = false;
    const std::chrono::milliseconds rest(has_moved ? 0 : wait_ms);
    co_await net::await_signal(sender->executor_, sender->woken_, rest);
  }
  sender->has_ended_ = true;
}

}  // namespace garth::sessions
