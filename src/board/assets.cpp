#include "board/assets.h"

#include <algorithm>

#include "page.h"
#include "sys/text.h"

namespace garth::board {

Response asset_for(const Request& request) {
  const std::string_view path = request.head.path();
  const auto assets = page::assets();
  const auto asset = std::ranges::find(
      assets, path == "/" ? "index.html" : path.substr(std::min<std::size_t>(path.size(), 1)),
      &page::Asset::name);
  require(asset != assets.end() && (request.head.method == "GET" || request.head.method == "HEAD"), 404,
          "not_found", "There is nothing here.");
  const std::string tag = fmt::format("\"{}\"", fingerprint(asset->bytes));
  Response response{
      .status = 304, .type = asset->content_type, .fields = {{"ETag", tag}, {"Cache-Control", "no-cache"}}};
  if (request.head.fields.get("if-none-match").contains(tag)) return response;
  response.status = 200;
  response.body = asset->bytes;
  return response;
}

}  // namespace garth::board
