#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "board/sql.h"
#include "net/asio.h"
#include "net/signal.h"

namespace garth::board {

enum class Intent : std::uint8_t { kRead, kWrite };

// Runs work on the database off the loop. Its threads last as long as the process.
class Pool {
 public:
  using Work = std::function<void(Sql&)>;

  Pool(net::Executor executor, const std::string& database);

  // A write is one transaction, on the disk when this returns. Throws what `work` threw.
  net::Task<> run(Intent intent, Work work);

 private:
  struct Job {
    Work work;
    std::exception_ptr failure;
    net::Signal done;
  };

  struct Queue {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Job*> jobs;

    std::vector<Job*> take(std::size_t most);
  };

  [[noreturn]] void serve(Sql& sql, Intent intent, std::size_t most_at_once);
  static void write_together(Sql& sql, const std::vector<Job*>& jobs);

  net::Executor executor_;
  Queue reads_;
  Queue writes_;
};

}  // namespace garth::board
