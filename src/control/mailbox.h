#pragma once

#include <deque>
#include <set>

#include "control/order.h"
#include "control/settings.h"
#include "net/signal.h"
#include "sessions/chronicle.h"
#include "sessions/discovery.h"

namespace garth::control {

// The line to one receiver: hellos and acks out, messages in. Only what verifies gets past it.
class Mailbox : public std::enable_shared_from_this<Mailbox> {
 public:
  struct Setup {
    const sessions::Desk& desk;
    std::function<std::shared_ptr<gateway::WebClient>()> client;
    std::function<json::object(const Settings&, bool is_for_garth)> describe_machine;
    std::function<void(Order)> obey;
    std::function<void(const std::string& origin)> on_back;  // After an outage.
    std::function<void(const std::string&)> log;
  };

  Mailbox(net::Executor executor, Setup setup, Receiver receiver)
      : executor_(std::move(executor)), setup_(std::move(setup)), receiver_(std::move(receiver)) {}

  void open();
  void close();

  // After pairing again. What is under way is still acked through this.
  void renew(const Receiver& receiver);

  void greet_within(net::Clock::duration delay);

  // Why the receiver can't be reached, or "".
  const std::string& trouble() const { return trouble_; }
  bool has_acks() const { return !acks_.empty(); }

 private:
  static net::Task<> keep_polling(std::shared_ptr<Mailbox> self, int era);
  static net::Task<> keep_acking(std::shared_ptr<Mailbox> self);
  static net::Task<> keep_greeting(std::shared_ptr<Mailbox> self);
  static net::Task<std::string> fetch(std::shared_ptr<Mailbox> self, Attachment file);

  // Its status is 0 if there was no answer, and its body then says why.
  net::Task<net::Reply> ask(gateway::WebRequest request) const;
  gateway::WebRequest request_to(std::string_view method, std::string_view path,
                                 const json::value& body = {}) const;

  // Returns whether any was new.
  bool take_all(const json::value& body);
  void take(const json::value& message, const std::string& id);
  void ack(const std::string& id, json::object ack, bool is_in_ledger);

  net::Executor executor_;
  Setup setup_;
  Receiver receiver_;
  std::deque<json::object> acks_;
  std::set<std::string> last_ids_;
  net::Signal acks_changed_;
  net::Signal greeting_changed_;
  net::Signal retry_;
  net::Clock::time_point next_greeting_;
  std::string trouble_;
  int era_ = 0;  // A loop of polls ends when this changes.
  bool has_greeted_ = false;
  bool is_closed_ = false;
};

}  // namespace garth::control
