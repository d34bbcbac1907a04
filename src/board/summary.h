#pragma once

#include "net/json.h"

namespace garth::board {

// In the order in which the page lists them.
enum class State : std::int8_t { kForgotten = -1, kNeedsYou, kWorking, kDone };

std::string_view name_of(State state);

// How a session stands, worked out from its events in whatever order they come.
class Summary {
 public:
  // From text(), or "" for a new one.
  explicit Summary(std::string_view stored);

  std::string text() const { return json::serialize(body_); }

  // `event` is in form.
  void take(const json::value& event, std::int64_t arrived_ms);
  void set_machine(std::string_view id);

  // Leaves only the mark up to which events are not wanted again.
  void forget(std::int64_t seq, std::string_view event_id);
  std::string_view forgotten_by() const { return net::text_at(body_, "forgotten_by"); }
  std::int64_t forgotten_up_to() const { return number("forgotten", -1); }

  std::int64_t highest_seq() const { return number("seq", -1); }
  std::int64_t last_ms() const { return number("last_ms", 0); }
  State state() const;
  std::string_view fact(std::string_view name) const {
    return net::text_at(net::member(body_, "facts"), name);
  }
  std::string_view machine_id() const { return net::text_at(body_, "machine_id"); }
  std::span<const json::value> attentions() const { return net::items_at(body_, "attentions"); }

  // Of the turn.progress that is still news, or -1.
  std::int64_t progress_seq() const;

  // As the page has a session.
  json::object view(std::string_view reference, State state) const;

 private:
  std::int64_t number(std::string_view name, std::int64_t otherwise) const;
  json::object& members() { return body_.get_object(); }
  bool advance(std::string_view mark, std::int64_t seq);
  bool is_past(const json::value& attention) const;
  void take_facts(const json::value& block);
  void take_times(const json::value& event, std::int64_t arrived_ms);
  void take_attention(const json::value& event, std::int64_t seq);

  json::value body_;
};

}  // namespace garth::board
