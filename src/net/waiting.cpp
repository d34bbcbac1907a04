#include "net/waiting.h"

#include "net/deadline.h"

namespace garth::net {

Task<bool> await_readable(Executor executor, int fd, Clock::duration limit) {
  Descriptor watched = watch(executor, sys::duplicate(fd));
  const Deadline deadline(executor, limit, [&] { watched.cancel(); });
  boost::system::error_code error;
  co_await watched.async_wait(Descriptor::wait_read, into(error));
  co_return !error;
}

Task<> await_signal(Executor executor, Signal& signal, Clock::duration limit) {
  const Deadline deadline(executor, limit, [&] { signal.notify(); });
  co_await signal.wait();
}

}  // namespace garth::net
