#include "sessions/transcript.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>

#include <boost/json/monotonic_resource.hpp>

#include "store/database.h"

namespace garth::sessions {
namespace {

constexpr std::int64_t kMostForTurn = std::int64_t{8} << 20;
constexpr std::int64_t kHeadBytes = std::int64_t{512} << 10;
constexpr std::int64_t kTailBytes = std::int64_t{64} << 10;

struct File {
  sys::Fd fd;
  struct stat status{};

  File(const Home& home, const Session& session) : fd(home.open(session.transcript)) {
    ::fstat(fd.get(), &status);
  }

  std::string read(std::int64_t from, std::int64_t count) const {
    std::string bytes(static_cast<std::size_t>(std::clamp<std::int64_t>(status.st_size - from, 0, count)),
                      '\0');
    bytes.resize(
        static_cast<std::size_t>(std::max<ssize_t>(::pread(fd.get(), bytes.data(), bytes.size(), from), 0)));
    return bytes;
  }
};

std::string start_of_compressed(std::string_view compressed) {
  const std::unique_ptr<ZSTD_DStream, decltype(&::ZSTD_freeDStream)> stream(::ZSTD_createDStream(),
                                                                            ::ZSTD_freeDStream);
  std::string text(kHeadBytes, '\0');
  ZSTD_inBuffer in{.src = compressed.data(), .size = compressed.size(), .pos = 0};
  ZSTD_outBuffer out{.dst = text.data(), .size = text.size(), .pos = 0};
  if (stream) ::ZSTD_decompressStream(stream.get(), &out, &in);
  text.resize(out.pos);
  return text;
}

// Returns how many bytes it has read. A line that is still being written is left.
std::int64_t read_lines(std::string_view harness, std::string_view text, std::int64_t until_ms,
                        Reading& reading) {
  std::size_t done = 0;
  for (auto end = text.find('\n'); end != std::string_view::npos;
       done = end + 1, end = text.find('\n', done)) {
    const std::string_view line = text.substr(done, end - done);
    // Claude Code's copies of its requests are most of the bytes, and say nothing new.
    if (!line.starts_with('{') || line.starts_with(R"({"type":"api-request)")) continue;
    json::monotonic_resource memory;
    const json::value record = net::parse_loose_json(line, &memory);
    if (time_of_record(record) > until_ms) break;
    read_record(harness, record, reading);
  }
  return static_cast<std::int64_t>(done);
}

// Its messages are a forest, of which one chain is the conversation.
Excerpt read_devins_store(const Home& home, const Session& session, std::int64_t after,
                          std::int64_t until_ms) {
  Excerpt excerpt;
  excerpt.end = after;
  try {
    auto database = store::Database::foreign(home.devin_store());
    auto row = database.prepare(
        "SELECT model, working_directory, created_at, last_activity_at FROM sessions WHERE id = ?");
    if (!row.bind(session.own_id).step()) return excerpt;
    net::put_text(excerpt.facts, "model", row.text(0));
    net::put_text(excerpt.facts, "cwd", row.text(1));
    excerpt.first_ms = row.integer(2) * 1000;
    excerpt.modified_ms = row.integer(3) * 1000;
    auto chain = database.prepare(R"(
      WITH RECURSIVE chain(node, parent, message) AS (
        SELECT node_id, parent_node_id, chat_message FROM message_nodes
          WHERE session_id = ?1 AND node_id = (SELECT main_chain_id FROM sessions WHERE id = ?1)
        UNION ALL SELECT node_id, parent_node_id, chat_message FROM message_nodes JOIN chain ON node_id = parent
          WHERE session_id = ?1 AND node_id >= ?2 LIMIT 4000)
      SELECT node, message FROM chain WHERE node >= ?2 ORDER BY node)");
    for (chain.bind(session.own_id, after); chain.step(); excerpt.end = chain.integer(0) + 1) {
      const json::value record = net::parse_loose_json(chain.text(1));
      if (time_of_record(record) > until_ms) break;
      read_record(kDevin, record, excerpt);
    }
    excerpt.is_whole = true;
  } catch (const std::exception&) {
    return excerpt;
  }
  return excerpt;
}

}  // namespace

Excerpt read_since_offset(const Home& home, const Session& session, std::int64_t until_ms) {
  if (session.harness == kDevin) return read_devins_store(home, session, session.offset, until_ms);
  const File file(home, session);
  const std::int64_t size = file.status.st_size;
  const std::int64_t from = std::max(session.offset <= size ? session.offset : 0, size - kMostForTurn);
  Excerpt excerpt;
  excerpt.end = from + read_lines(session.harness, file.read(from, kMostForTurn), until_ms, excerpt);
  return excerpt;
}

Excerpt survey(const Home& home, const Session& session) {
  if (session.harness == kDevin) return read_devins_store(home, session, 0, INT64_MAX);
  const File file(home, session);
  const std::string head = file.read(0, kHeadBytes);
  const bool is_compressed = session.transcript.ends_with(".zst");
  Excerpt excerpt;
  excerpt.modified_ms = file.status.st_mtim.tv_sec * 1000;
  excerpt.end =
      read_lines(session.harness, is_compressed ? start_of_compressed(head) : head, INT64_MAX, excerpt);
  excerpt.is_whole = !is_compressed && file.status.st_size <= kHeadBytes;
  if (!excerpt.is_whole && !is_compressed) {
    const std::int64_t from = std::max(excerpt.end, file.status.st_size - kTailBytes);
    excerpt.end = from + read_lines(session.harness, file.read(from, kTailBytes), INT64_MAX, excerpt);
  }
  return excerpt;
}

std::vector<std::string> devins_sessions(const Home& home, std::int64_t since_ms) {
  std::vector<std::string> ids;
  try {
    auto database = store::Database::foreign(home.devin_store());
    auto query = database.prepare("SELECT id FROM sessions WHERE last_activity_at >= ?");
    for (query.bind(since_ms / 1000); query.step();) ids.push_back(query.text(0));
  } catch (const std::exception&) {
    return ids;
  }
  return ids;
}

}  // namespace garth::sessions
