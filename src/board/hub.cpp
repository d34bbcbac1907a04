#include "board/hub.h"

#include "sys/text.h"

namespace garth::board {

void Hub::publish(std::string_view news) {
  constexpr std::size_t kMostItems = 100;
  for (const std::string_view line : split(news, '\n')) {
    const auto space = line.find(' ');
    auto [at, end] = news.empty() ? std::pair(subscriptions_.begin(), subscriptions_.end())
                                  : subscriptions_.equal_range(line.substr(0, space));
    for (; at != end; ++at) {
      Subscription& subscription = *at->second;
      if (news.empty() || subscription.items.size() == kMostItems) {
        subscription.has_missed = true;
      } else {
        subscription.items.emplace(line.substr(space + 1));
      }
      subscription.changed.notify();
    }
  }
}

}  // namespace garth::board
