#include "sessions/sink.h"

#include <algorithm>

#include <boost/describe/class.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "net/encoding.h"
#include "sys/clock.h"

namespace garth::sessions {

BOOST_DESCRIBE_STRUCT(Sink, (),
                      (name, file, url, origin, token, secret, tier, hides_people, most_tier, most_events,
                       most_bytes, takes_backfill, discovered_ms, pause))

void Sink::adopt(const Discovery& discovery) {
  const Sink usual;
  const json::value& batch = net::member(discovery.document, "batch");
  const auto limit = [&](std::string_view key, std::int64_t least, std::int64_t most) {
    return std::clamp(net::whole_number_at(batch, key).value_or(most), least, most);
  };
  url = discovery.endpoint("events");
  origin = discovery.origin;
  most_tier = static_cast<int>(std::clamp<std::int64_t>(
      net::whole_number_at(discovery.document, "max_tier").value_or(0), 0, kTopTier));
  most_events = limit("max_events", 1, usual.most_events);
  most_bytes = limit("max_bytes", 1024, usual.most_bytes);
  takes_backfill = discovery.can("backfill");
  discovered_ms = sys::now_ms();
}

View Sink::view(const sys::Folders& folders) const {
  return {.tier = std::min(tier, most_tier), .hides_people = hides_people, .home = folders.home};
}

std::string Sink::target() const {
  if (!file.empty()) return "file:" + file;
  return origin.empty() ? Discovery::parse_address(url).origin() : origin;
}

std::optional<std::string> signing_key(std::string_view secret) {
  constexpr std::string_view kStart = "whsec_";
  if (!secret.starts_with(kStart) || secret == kStart) return std::nullopt;
  return net::from_base64(secret.substr(kStart.size()));
}

std::vector<Sink> read_sinks(Store& store) {
  const json::value stored = store.setting("sinks");
  return stored.is_null() ? std::vector<Sink>() : json::value_to<std::vector<Sink>>(stored);
}

std::optional<Sink> find_sink(Store& store, std::string_view name) {
  auto sinks = read_sinks(store);
  const auto found = std::ranges::find(sinks, name, &Sink::name);
  return found == sinks.end() ? std::nullopt : std::optional(std::move(*found));
}

void edit_sinks(Store& store, const std::function<void(std::vector<Sink>&)>& edit) {
  store.transaction([&] {
    auto sinks = read_sinks(store);
    edit(sinks);
    store.set("sinks", json::value_from(sinks));
  });
}

void edit_sink(Store& store, std::string_view name, const std::function<void(Sink&)>& edit) {
  edit_sinks(store, [&](std::vector<Sink>& sinks) {
    if (const auto found = std::ranges::find(sinks, name, &Sink::name); found != sinks.end()) edit(*found);
  });
}

}  // namespace garth::sessions
