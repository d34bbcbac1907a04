#include "control/steering.h"

#include <unistd.h>

#include <algorithm>

#include "box/survey.h"
#include "control/hello.h"
#include "control/ledger.h"
#include "sessions/sink.h"
#include "sys/clock.h"
#include "sys/error.h"

namespace garth::control {

using namespace std::chrono_literals;

Steering::Steering(const net::Executor& executor, Setup setup)
    : executor_(executor),
      setup_(std::move(setup)),
      catalog_(setup_.host),
      processes_(executor, box::find_helper),
      callers_(executor,
               {.desk = setup_.desk,
                .has_message_for = [this](const auto& session) { return lanes_.has_message_for(session); },
                .on_change = [this] { lanes_.wake(); },
                .on_waiters_change = [this] { greet_within(1500ms); }}),
      lanes_(executor, {.desk = setup_.desk,
                        .catalog = catalog_,
                        .callers = callers_,
                        .processes = processes_,
                        .read_spool = setup_.read_spool,
                        .on_events = setup_.on_events}) {}

void Steering::reload() {
  Settings settings = Settings::read(setup_.desk.store);
  std::erase_if(mailboxes_, [&](const auto& entry) {
    const bool is_gone = settings.receiver(entry.first) == nullptr;
    if (is_gone) entry.second->close();
    return is_gone;
  });
  const auto describe = [this](const Settings& now, bool is_for_garth) {
    json::object hello = describe_machine(setup_.desk.store, catalog_, now, is_for_garth);
    const auto waiting = callers_.waiting();
    hello["waiting"] = json::array(waiting.begin(), waiting.end());
    return hello;
  };
  for (const Receiver& receiver : settings.receivers) {
    if (const auto open = mailboxes_.find(receiver.origin); open != mailboxes_.end()) {
      open->second->renew(receiver);
      continue;
    }
    const auto mailbox =
        std::make_shared<Mailbox>(executor_,
                                  Mailbox::Setup{.desk = setup_.desk,
                                                 .client = setup_.client,
                                                 .describe_machine = describe,
                                                 .obey = std::bind_front(&Steering::obey, this),
                                                 .on_back = setup_.on_back,
                                                 .log = setup_.log},
                                  receiver);
    mailbox->open();
    mailboxes_.emplace(receiver.origin, mailbox);
  }
  // With nobody left to steer them, nothing that commands began goes on.
  if (mailboxes_.empty()) end_agents();
  hold_locks(settings);
  greet_within({});
  lanes_.wake();
}

void Steering::hold_locks(const Settings& settings) {
  const auto hold = [](sys::Fd& lock, bool is_wanted, const Path& path) {
    if (!is_wanted) lock.reset();
    if (is_wanted && !lock) lock = sys::wait_for_lock(path);
  };
  const bool can_approve =
      std::ranges::any_of(sessions::read_sinks(setup_.desk.store), [&](const sessions::Sink& sink) {
        return mailboxes_.contains(sink.origin) && sink.view(setup_.desk.folders).tier > 0;
      });
  hold(steering_lock_, is_paired(), setup_.spool.steering_lock());
  hold(approving_lock_, can_approve, setup_.spool.approving_lock());
  if (!can_approve) return;
  std::vector<std::string> folders;
  folders.reserve(settings.folders.size());
  for (const Folder& folder : settings.folders) folders.push_back(folder.path);
  const std::string packed = sys::pack(folders);
  if (::pwrite(approving_lock_.get(), packed.data(), packed.size(), 0) < 0 ||
      ::ftruncate(approving_lock_.get(), std::ssize(packed)) < 0)
    approving_lock_.reset();
}

void Steering::greet_within(net::Clock::duration delay) {
  for (const auto& [origin, mailbox] : mailboxes_) mailbox->greet_within(delay);
}

void Steering::review() {
  callers_.review();
  lanes_.wake();
}

bool Steering::is_idle() const {
  return lanes_.is_idle() && !callers_.holds_hooks();
}

json::object Steering::troubles() const {
  json::object all;
  for (const auto& [origin, mailbox] : mailboxes_) all[origin] = mailbox->trouble();
  return all;
}

void Steering::obey(Order order) {
  const auto ack = order.ack;
  try {
    const std::string kind = order.command.kind;
    if (kind == "key.add") {
      add_key(order);
      return;
    }
    setup_.read_spool();
    const Settings settings = Settings::read(setup_.desk.store);
    if (kind == "start") {
      start(order, settings);
      return;
    }
    auto session = admit_session(setup_.desk, settings, order.command.session);
    if (!session) {
      ack(std::move(session.error()));
    } else if (kind == "permission.answer") {
      net::spawn(executor_, answer(std::move(order), std::move(*session)));
    } else if (kind == "cancel") {
      ack(runs().cancel(follow_forks(setup_.desk.store, session->reference())));
    } else {
      ack(ack_of("taken"));
      lanes_.add(follow_forks(setup_.desk.store, session->reference()), std::move(order));
    }
  } catch (const std::exception& error) {
    ack(ack_of("failed", error.what()));
  }
}

void Steering::start(Order& order, const Settings& settings) {
  auto session = admit_start(setup_.desk.store, catalog_, settings, order);
  if (!session) {
    order.ack(std::move(session.error()));
    return;
  }
  Ledger ledger(setup_.desk.store);
  if (lanes_.starts() >= settings.starts_at_once || ledger.starts_in_last_hour() >= settings.starts_hourly) {
    order.ack(refusal(
        "start_limit",
        fmt::format("this machine starts {} sessions at once and {} in an hour; see garth control limits",
                    settings.starts_at_once, settings.starts_hourly)));
    return;
  }
  session->last_ms = sys::now_ms();
  setup_.desk.store.transaction([&] {
    ledger.count_as_start(order.command.nonce);
    setup_.desk.store.save(*session);
  });
  json::object taken = ack_of("taken");
  taken["applied"] = applied_to(*session);
  order.ack(std::move(taken));
  lanes_.add(session->reference(), std::move(order));
}

net::Task<> Steering::answer(Order order, sessions::Session session) {
  const Permissions permissions{
      .desk = setup_.desk, .catalog = catalog_, .callers = callers_, .processes = processes_};
  json::object ack;
  try {
    auto answering = permissions.answer(order, std::move(session));
    ack = co_await std::move(answering);
  } catch (const std::exception& error) {
    ack = ack_of("failed", error.what());
  }
  order.ack(std::move(ack));
  setup_.on_events();
}

void Steering::add_key(const Order& order) {
  constexpr std::size_t kMostKeys = 50;
  Settings::edit(setup_.desk.store, [&](Settings& settings) {
    Receiver* receiver = settings.receiver(order.receiver);
    if (receiver == nullptr || !order.command.key) fail("this machine is no longer paired");
    const json::object key = order.command.key->to_json();
    const auto known = std::ranges::find(receiver->keys, order.command.key->id, &TrustedKey::id);
    if (known != receiver->keys.end()) {
      if (known->key != key) fail("another key has that id");
      known->can_confirm = known->can_confirm || order.is_confirmed;
      return;
    }
    if (receiver->keys.size() == kMostKeys)
      fail("this machine trusts {} keys already; remove one at the machine", kMostKeys);
    receiver->keys.push_back({.key = key,
                              .name = order.command.key_name,
                              .added_ms = sys::now_ms(),
                              .can_confirm = order.is_confirmed});
  });
  order.ack(ack_of("delivered"));
  greet_within({});
}

}  // namespace garth::control
