#include "board/pool.h"

#include <thread>

namespace garth::board {

// SQLite has one writer, which shares each wait for the disk among all who came meanwhile. PostgreSQL does
// that itself.
Pool::Pool(net::Executor executor, const std::string& database) : executor_(std::move(executor)) {
  constexpr int kReaders = 3;
  constexpr std::size_t kMostInOneCommit = 256;
  const bool is_shared = is_postgres(database);
  // All are opened before any thread starts, in case one can't be.
  std::vector<std::unique_ptr<Sql>> connections(kReaders + (is_shared ? 4 : 1));
  for (auto& connection : connections) connection = open_sql(database);
  for (int count = 0; count < std::ssize(connections); ++count) {
    const Intent intent = count < kReaders ? Intent::kRead : Intent::kWrite;
    const std::size_t most = intent == Intent::kWrite && !is_shared ? kMostInOneCommit : 1;
    std::thread([this, sql = std::move(connections[count]), intent, most] {
      serve(*sql, intent, most);
    }).detach();
  }
}

net::Task<> Pool::run(Intent intent, Work work) {
  Job job{.work = std::move(work)};
  Queue& queue = intent == Intent::kRead ? reads_ : writes_;
  {
    const std::lock_guard lock(queue.mutex);
    queue.jobs.push_back(&job);
  }
  queue.changed.notify_one();
  co_await job.done.wait();
  if (job.failure) std::rethrow_exception(job.failure);
}

std::vector<Pool::Job*> Pool::Queue::take(std::size_t most) {
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return !jobs.empty(); });
  std::vector<Job*> taken;
  for (; !jobs.empty() && taken.size() < most; jobs.pop_front()) taken.push_back(jobs.front());
  return taken;
}

void Pool::write_together(Sql& sql, const std::vector<Job*>& jobs) {
  sql.transaction([&] {
    if (jobs.size() == 1) {
      jobs.front()->work(sql);
      return;
    }
    for (Job* job : jobs) {
      sql.rows("SAVEPOINT job");
      try {
        job->work(sql);
      } catch (const std::exception&) {
        job->failure = std::current_exception();
        sql.rows("ROLLBACK TO job");
      }
      sql.rows("RELEASE job");
    }
  });
}

void Pool::serve(Sql& sql, Intent intent, std::size_t most_at_once) {
  while (true) {
    std::vector<Job*> jobs = (intent == Intent::kRead ? reads_ : writes_).take(most_at_once);
    const auto attempt = [&] {
      intent == Intent::kRead ? jobs.front()->work(sql) : write_together(sql, jobs);
    };
    try {
      try {
        attempt();
      } catch (const Disconnected&) {
        attempt();  // An idle connection may have been closed long ago.
      }
    } catch (const std::exception&) {
      for (Job* job : jobs) job->failure = std::current_exception();
    }
    net::asio::post(executor_, [jobs = std::move(jobs)] {
      for (Job* job : jobs) job->done.notify();
    });
  }
}

}  // namespace garth::board
