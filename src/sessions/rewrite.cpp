#include "sessions/rewrite.h"

#include <sys/stat.h>

#include <algorithm>

#include "net/digest.h"
#include "store/versioned_file.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

constexpr std::size_t kMostBytes = std::size_t{16} << 20;
constexpr store::Format kFormat{.kind = "rewrite", .version = 1};

// Only the stretch that differs, since the rest may have the person's tokens.
std::vector<std::string> difference(std::string_view bare, const std::optional<std::string>& original) {
  if (!original) return {net::sha256_hex(bare)};
  const std::string_view text = *original;
  const auto start = static_cast<std::size_t>(std::ranges::mismatch(bare, text).in1 - bare.begin());
  std::size_t end = 0;
  while (start + end < std::min(bare.size(), text.size()) &&
         bare[bare.size() - 1 - end] == text[text.size() - 1 - end])
    ++end;
  return {net::sha256_hex(bare), std::to_string(start), std::to_string(bare.size() - start - end),
          std::string(text.substr(start, text.size() - start - end))};
}

std::optional<std::string> restored(std::string bare, const std::vector<std::string>& noted) {
  if (noted.empty() || noted[0] != net::sha256_hex(bare)) return bare;
  if (noted.size() == 1) return std::nullopt;
  return bare.replace(parse_number<std::size_t>(noted.at(1)).value_or(0),
                      parse_number<std::size_t>(noted.at(2)).value_or(0), noted.at(3));
}

}  // namespace

Rewrite::Rewrite(Path path, const Path& notes, const Edit& edit, bool with_ours)
    : path_(std::move(path)),
      real_(sys::resolve(path_).real),
      note_(notes / net::sha256_hex(real_.native())),
      with_ours_(with_ours),
      before_(sys::read_file(path_, kMostBytes)),
      after_(before_) {
  const std::string old = before_.value_or("");
  std::string edited = edit(old, with_ours);
  if (edited == old) return;
  if (!with_ours) {
    after_ =
        restored(std::move(edited), store::read_cache(note_, kFormat).value_or(std::vector<std::string>()));
    return;
  }
  if (edit(old, false) == old) to_note_ = difference(edit(edited, false), before_);
  after_ = std::move(edited);
}

void Rewrite::apply() const {
  if (after_) {
    const auto status = sys::status_of(real_);
    sys::make_private_dirs(real_.parent_path());
    sys::replace_file(real_, *after_);
    if (status) ::chmod(real_.c_str(), status->st_mode & 0777);
  } else {
    std::filesystem::remove(real_);
  }
  if (!with_ours_) sys::remove_tree(note_);
  if (to_note_.empty()) return;
  sys::make_private_dirs(note_.parent_path());
  store::write_cache(note_, kFormat, to_note_);
}

}  // namespace garth::sessions
