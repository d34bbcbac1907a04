#include "sessions/backfill.h"

#include <algorithm>
#include <set>

#include "sessions/facts.h"
#include "store/project.h"
#include "sys/clock.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

// So that the daemon is never kept from the store for long.
constexpr std::size_t kBatch = 200;

struct Found {
  Session session;
  bool knows_turns = false;
};

std::vector<Session> candidates(const Home& home, const Path& box, std::int64_t since_ms) {
  std::vector<Session> sessions;
  const auto add = [&](std::string_view harness, const Path& file, std::string id = {}) {
    struct stat status{};
    if (::fstat(home.open(file).get(), &status) != 0 || status.st_mtim.tv_sec < since_ms / 1000) return;
    sessions.push_back(
        {.harness = std::string(harness), .own_id = std::move(id), .box = box, .transcript = file});
  };
  for (const Path& folder : home.claude_folders()) {
    for (const Path& file : home.files_under(folder / "projects", 1, {".jsonl"})) {
      if (is_uuid(file.stem().native())) add(kClaude, file, file.stem());
    }
  }
  for (const Path& file : home.files_under(home.codex_folder() / "sessions", 3, {".jsonl", ".jsonl.zst"}))
    add(kCodex, file);
  for (const Path& file : home.files_under(home.gemini_folder() / "tmp", 2, {".jsonl"})) {
    if (file.parent_path().filename() == "chats") add(kGemini, file);
  }
  if (home.is_boxes()) return sessions;
  for (const char* product : {"antigravity", "antigravity-cli", "antigravity-ide"}) {
    const Path folder = home.gemini_folder() / product / "brain";
    for (const auto& id : sys::list_dir(folder))
      add(kAntigravity, folder / id / ".system_generated/logs/transcript.jsonl", id);
  }
  for (auto& id : devins_sessions(home, since_ms))
    sessions.push_back({.harness = std::string(kDevin), .own_id = std::move(id)});
  return sessions;
}

class Finder {
 public:
  explicit Finder(const Desk& desk) : desk_(desk) {}

  std::optional<Found> read(const Home& home, Session session) {
    Excerpt excerpt = survey(home, session);
    if (session.own_id.empty()) session.own_id = excerpt.id;
    session.id = session.own_id;
    if (excerpt.is_subagents || excerpt.speeches.empty() || !is_session_id(session.id)) return std::nullopt;
    if (session.harness == kGemini) {
      const std::string root =
          home.read(Path(session.transcript).parent_path().parent_path() / ".project_root");
      net::put_text(excerpt.facts, "cwd", trimmed(root));
    }
    const bool is_whole = excerpt.is_whole;
    session.last_ms =
        std::min(is_whole && excerpt.last_ms > 0 ? excerpt.last_ms : excerpt.modified_ms, sys::now_ms());
    session.turns = std::ranges::count_if(excerpt.speeches, &Speech::is_users);
    session.offset = excerpt.end;
    Chronicle chronicle(desk_, std::move(session), 0);
    chronicle.learn(std::move(excerpt));
    Session& read = chronicle.session();
    if (read.folder.empty()) read.folder = read.box;
    if (read.started_ms == 0 || read.started_ms > read.last_ms) read.started_ms = read.last_ms;
    add_surroundings(home, read);
    return Found{std::move(read), is_whole};
  }

 private:
  void add_surroundings(const Home& home, Session& session) {
    const std::string place = session.harness + '\0' + session.box + '\0' + session.folder + '\0' +
                              settings_folder_of(session).native();
    const auto [known, is_new] = surroundings_.try_emplace(place);
    if (is_new) known->second = look_up_facts(home, session);
    // The rest are of today, or of one session.
    for (const char* key : {"repo", "account_id"}) {
      if (known->second.contains(key)) merge_facts(session.facts, {{key, known->second[key]}});
    }
  }

  const Desk& desk_;
  std::map<std::string, json::object> surroundings_;
};

}  // namespace

std::int64_t backfill(const Desk& desk, std::string_view sink, std::int64_t since_ms) {
  std::set<Reference> told;
  std::vector<Found> batch;
  const auto store_batch = [&] {
    desk.store.transaction([&] {
      for (Found& found : batch) {
        auto known = desk.store.find_by_own_id(found.session.box, found.session.reference());
        if (!known) known = desk.store.find(found.session.reference());
        if (!known) desk.store.save(found.session);
        Chronicle chronicle(desk, known.value_or(std::move(found.session)), sys::now_ms());
        if (!chronicle.session().is_forgotten && told.insert(chronicle.session().reference()).second)
          chronicle.introduce(sink, found.knows_turns && !known);
      }
    });
    batch.clear();
  };

  // Boxes first, since the person may have copied a box's session to the host, and it must stay a box's.
  std::vector<Path> boxes;
  for (const auto& project : store::Project::all(desk.folders.state, [](const std::exception&) {}))
    boxes.push_back(project.checkout());
  boxes.emplace_back();
  Finder finder(desk);
  for (const Path& box : boxes) {
    const Home home(desk.folders, desk.environment, box);
    for (Session& candidate : candidates(home, box, since_ms)) {
      if (auto found = finder.read(home, std::move(candidate))) batch.push_back(std::move(*found));
      if (batch.size() == kBatch) store_batch();
    }
  }
  desk.store.for_each_session(
      [&](Session session) {
        if (session.harness != spool::kBoxHarness && !told.contains(session.reference()))
          batch.push_back({.session = std::move(session)});
      },
      since_ms);
  store_batch();
  return std::ssize(told);
}

}  // namespace garth::sessions
