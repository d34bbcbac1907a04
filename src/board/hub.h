#pragma once

#include <map>
#include <set>
#include <string>

#include "net/asio.h"
#include "net/signal.h"

namespace garth::board {

// Wakes the polls and pages that wait for something. A line of news is a topic, a space and an item; the
// topic is a machine's id or an account's.
class Hub {
 public:
  // The item that says that an account's machines have changed. Any other is a session.
  static constexpr std::string_view kMachines = "machines";

  class Subscription {
   public:
    Subscription(Hub& hub, const std::string& topic)
        : hub_(hub), place_(hub.subscriptions_.emplace(topic, this)) {}
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription() { hub_.subscriptions_.erase(place_); }

    bool has_news() const { return has_missed || !items.empty(); }

    std::set<std::string> items;
    bool has_missed = false;
    net::Signal changed;

   private:
    Hub& hub_;
    std::multimap<std::string, Subscription*, std::less<>>::iterator place_;
  };

  // Lines of news. With none, everyone must look again.
  void publish(std::string_view news);

  std::size_t count(const std::string& topic) const { return subscriptions_.count(topic); }

 private:
  std::multimap<std::string, Subscription*, std::less<>> subscriptions_;
};

}  // namespace garth::board
