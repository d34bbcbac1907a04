#pragma once

#include "net/asio.h"
#include "net/signal.h"

namespace garth::net {

// False once `limit` has passed.
Task<bool> await_readable(Executor executor, int fd, Clock::duration limit);

// Until the signal, or for `limit`. Others that wait on it may be woken for nothing.
Task<> await_signal(Executor executor, Signal& signal, Clock::duration limit);

}  // namespace garth::net
