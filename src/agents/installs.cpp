#include "agents/installs.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "box/layout.h"
#include "store/versioned_file.h"
#include "sys/box_dir.h"
#include "sys/clock.h"
#include "sys/text.h"

namespace garth::agents {
namespace {

constexpr store::Format kFormat{.kind = "install", .version = 1};
constexpr int kDaysKeptByNumber = 30;

std::optional<std::string> read_note(const Path& file) {
  const auto fields = store::read_cache(file, kFormat);
  return fields && fields->size() == 1 ? std::optional(fields->front()) : std::nullopt;
}

void stamp(const Path& file) {
  store::write_cache(file, kFormat, {std::to_string(sys::now_ms())});
}

// A stamp from the future means that the clock was wrong.
bool is_stamped_within(const Path& file, std::int64_t span_ms) {
  const auto then = parse_number<std::int64_t>(read_note(file).value_or(""));
  return then && std::abs(sys::now_ms() - *then) < span_ms;
}

void make_read_only(const Path& path) {
  const auto status = sys::link_status_of(path);
  if (!status || S_ISLNK(status->st_mode)) return;
  const bool is_entered_or_run = S_ISDIR(status->st_mode) || (status->st_mode & S_IXUSR) != 0;
  check(::chmod(path.c_str(), is_entered_or_run ? 0555 : 0444), "protect {}", path.native());
}

}  // namespace

Path installs_folder(const sys::Folders& folders) {
  return folders.cache / "agents";
}

Installs::Installs(const sys::Folders& folders, const Agent& agent)
    : name_(agent.name),
      folder_(installs_folder(folders) / name_),
      notes_(folders.cache / "installs" / name_) {}

std::vector<std::string> Installs::versions() const {
  auto names = sys::list_dir(folder_);
  std::erase_if(names, [&](const std::string& name) { return !has(name) || !is_ascii_digit(name.front()); });
  std::ranges::sort(names,
                    [](const auto& a, const auto& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return names;
}

Path Installs::program_in_box(const std::string& version) const {
  return Path(box::kAgentsFolder) / name_ / version / "node_modules/.bin" / name_;
}

std::optional<std::string> Installs::latest() const {
  auto version = read_note(notes_ / "latest");
  return version && has(*version) ? version : std::nullopt;
}

sys::Fd Installs::use(const std::string& version, bool is_by_number) const {
  if (!has(version)) return {};
  sys::make_private_dirs(notes_);
  sys::Fd in_use = sys::wait_for_shared_lock(notes_ / (version + ".use"));
  if (!has(version)) return {};
  if (const Path asked = notes_ / (version + ".asked"); is_by_number && !is_stamped_within(asked, kDayMs))
    stamp(asked);
  return in_use;
}

bool Installs::claim_check() const {
  if (is_stamped_within(notes_ / "checked", kDayMs)) return false;
  const sys::Fd claiming = sys::try_lock(notes_ / "claim");
  if (!claiming || is_stamped_within(notes_ / "checked", kDayMs)) return false;
  stamp(notes_ / "checked");
  return true;
}

void Installs::note_failure(const std::string& why) const {
  store::write_cache(notes_ / "failure", kFormat, {why});
}

std::optional<std::string> Installs::take_failure() const {
  auto why = read_note(notes_ / "failure");
  return why && ::unlink((notes_ / "failure").c_str()) == 0 ? why : std::nullopt;
}

sys::Fd Installs::lock(const std::function<void()>& before_waiting) const {
  sys::make_private_dirs(notes_);
  if (sys::Fd held = sys::try_lock(notes_ / "lock")) return held;
  before_waiting();
  return sys::wait_for_lock(notes_ / "lock");
}

void Installs::publish(const Path& tree, const std::string& version) const {
  const auto status = sys::link_status_of(tree);
  if (!status || !S_ISDIR(status->st_mode)) fail("its install script replaced its own folder");
  // A folder must be writable to be moved, so the top one is left for last.
  check(::chmod(tree.c_str(), 0700), "open {}", tree.native());
  for (const auto& entry : std::filesystem::recursive_directory_iterator(tree)) make_read_only(entry.path());
  // Or a power cut could leave a version that is there, but empty.
  check(::syncfs(sys::BoxDir(tree).open(".", O_RDONLY).get()), "write {}", tree.native());
  sys::make_private_dirs(folder_);
  check(::rename(tree.c_str(), (folder_ / version).c_str()), "move the install to {}", folder_.native());
  make_read_only(folder_ / version);
}

void Installs::set_latest(const std::string& version) const {
  store::write_cache(notes_ / "latest", kFormat, {version});
  stamp(notes_ / "checked");
  take_failure();
}

void Installs::prune() const {
  const auto kept = latest();
  for (const auto& version : versions()) {
    if (version == kept || is_stamped_within(notes_ / (version + ".asked"), kDaysKeptByNumber * kDayMs))
      continue;
    const sys::Fd unused = sys::try_lock(notes_ / (version + ".use"));
    if (!unused) continue;
    // Out of sight first, so that being killed leaves no half of it.
    sys::remove_tree(staging());
    ::chmod((folder_ / version).c_str(), 0700);
    check(::rename((folder_ / version).c_str(), staging().c_str()), "remove version {}", version);
    sys::remove_tree(staging());
    sys::remove_tree(notes_ / (version + ".asked"));
  }
}

}  // namespace garth::agents
