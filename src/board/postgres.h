#pragma once

#include "board/sql.h"

namespace garth::board {

// The server has undone this transaction to let another go on.
class Deadlocked : public Error {
 public:
  using Error::Error;
};

std::unique_ptr<Sql> open_postgres(const std::string& url);

// Passes on what other boards tell, for ever. After a time in which some may have been missed, it passes "".
[[noreturn]] void listen_to_others(const std::string& url, const std::function<void(std::string)>& hear);

}  // namespace garth::board
