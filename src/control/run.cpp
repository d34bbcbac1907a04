#include "control/run.h"

#include "net/waiting.h"

namespace garth::control {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLongestLine = std::size_t{32} << 20;
constexpr std::size_t kErrorsKept = 8192;
constexpr auto kLongestStart = 10min;  // An agent may have to be installed first.
constexpr auto kLongestTurn = 6h;

}  // namespace

Run::Run(net::Executor executor, hosttools::Processes& processes, Launch launch, Watcher watcher)
    : executor_(std::move(executor)), processes_(processes), launch_(std::move(launch)) {
  conversation_ =
      Conversation::with(launch_, {.write =
                                       [this](const std::string& bytes) {
                                         if (unwritten_.size() < kLongestLine) unwritten_ += bytes;
                                         flush();
                                       },
                                   .close_input =
                                       [this] {
                                         ends_input_ = true;
                                         flush();
                                       },
                                   .named =
                                       [this, named = std::move(watcher.named)](std::string_view id) {
                                         if (!std::exchange(is_named_, true)) named(id);
                                       },
                                   .progressed =
                                       [this](std::string_view reply) {
                                         if (on_progress_) on_progress_(reply);
                                       },
                                   .used_tool = std::move(watcher.used_tool),
                                   .finished = [this](Answer answer) { answer_ = std::move(answer); }});
}

void Run::start(sys::Invocation invocation) {
  auto [ours, theirs] = sys::make_socket_pair();
  sys::set_nonblocking(ours.get());
  input_ = std::make_unique<net::Stream>(executor_, std::move(ours));
  invocation.input_fd = theirs.get();
  group_ = processes_.start(std::move(invocation),
                            {.on_output = std::bind_front(&Run::take_output, shared_from_this()),
                             .on_end = [self = shared_from_this()](int status) {
                               self->take_output(hosttools::Stream::kOut, "\n");
                               self->status_ = status;
                               self->input_->abort("it has ended");
                             }});
}

void Run::take_output(hosttools::Stream stream, std::string_view bytes) {
  if (stream == hosttools::Stream::kErr) {
    errors_ += bytes;
    if (errors_.size() > 2 * kErrorsKept) errors_.erase(0, errors_.size() - kErrorsKept);
    return;
  }
  while (!bytes.empty()) {
    const auto end = bytes.find('\n');
    if (line_.size() < kLongestLine) line_ += bytes.substr(0, end);
    if (end == std::string_view::npos) break;
    bytes.remove_prefix(end + 1);
    try {
      conversation_->hear(net::parse_loose_json(std::exchange(line_, {})));
    } catch (const std::exception& error) {
      answer_ = {.outcome = "failed", .detail = error.what()};
    }
  }
  changed_.notify();
}

void Run::flush() {
  if (!std::exchange(is_writing_, true)) net::spawn(executor_, keep_writing(shared_from_this()));
}

net::Task<> Run::keep_writing(std::shared_ptr<Run> run) {
  while (!run->unwritten_.empty()) {
    const std::string bytes = std::exchange(run->unwritten_, {});
    co_await run->input_->send(bytes);
  }
  if (run->ends_input_) run->input_->finish_sending();
  run->is_writing_ = false;
}

net::Task<Answer> Run::take_turn(std::string text, std::function<void(std::string_view)> on_progress) {
  const auto began = net::Clock::now();
  const auto is_late = [&] { return net::Clock::now() - began > (is_named_ ? kLongestTurn : kLongestStart); };
  is_in_turn_ = true;
  while (conversation_->is_busy() && !status_ && !is_late())
    co_await net::await_signal(executor_, changed_, 1min);
  answer_.reset();
  on_progress_ = std::move(on_progress);
  conversation_->say(text);
  while (!answer_ && !status_ && !is_late()) co_await net::await_signal(executor_, changed_, 1min);
  if (!answer_ && !status_)
    answer_ = {.outcome = "failed", .detail = "the agent did not finish in time, and was ended"};
  Answer answer = answer_ ? std::move(*answer_) : conversation_->last_answer(status_.value_or(0), errors_);
  on_progress_ = nullptr;
  errors_.clear();
  is_in_turn_ = false;
  last_used_ = net::Clock::now();
  co_return answer;
}

net::Task<> Run::close(std::shared_ptr<Run> run) {
  run->is_closing_ = run->ends_input_ = true;
  run->flush();
  for (const auto end = net::Clock::now() + 1500ms; !run->status_ && net::Clock::now() < end;)
    co_await net::await_signal(run->executor_, run->changed_, end - net::Clock::now());
  co_await run->processes_.end(run->group_);
  while (!run->status_) co_await net::await_signal(run->executor_, run->changed_, 1s);
}

}  // namespace garth::control
