#pragma once

#include "board/http.h"

namespace garth::board {

// One of the page's files. Throws if the request names none.
Response asset_for(const Request& request);

}  // namespace garth::board
