#include "control/attachments.h"

#include <sys/stat.h>

#include "net/digest.h"
#include "net/encoding.h"
#include "sys/error.h"

namespace garth::control {
namespace {

std::string size_text(std::int64_t bytes) {
  constexpr double kUnit = 1024;
  const auto size = static_cast<double>(bytes);
  if (size < kUnit) return fmt::format("{} B", bytes);
  return size < kUnit * kUnit ? fmt::format("{:.0f} KB", size / kUnit)
                              : fmt::format("{:.1f} MB", size / kUnit / kUnit);
}

// A box may be writing there too, so no link is followed and nothing is written over.
void write_files(const sys::BoxDir& folder, const Path& place, const Command& command,
                 const std::vector<std::string>& contents) {
  folder.make_dirs(".sessionpipe").create_file(".gitignore", "*\n", 0644);
  const sys::BoxDir parent = folder.make_dirs(place.parent_path());
  check(::mkdirat(parent.fd(), place.filename().c_str(), 0700), "make the folder {}", place.native());
  try {
    for (std::size_t at = 0; at < contents.size(); ++at) {
      if (!parent.create_file(place.filename() / command.files[at].name, contents[at], 0600))
        fail("{} is there already", inert(command.files[at].name));
    }
  } catch (const std::exception&) {
    parent.remove_tree(place.filename());
    throw;
  }
}

}  // namespace

net::Task<std::string> save_attachments(const Order& order, const sys::BoxDir& folder) {
  const Command& command = order.command;
  if (command.files.empty()) co_return "";
  if (command.session.id.starts_with('.')) fail("a session whose id starts with a dot can have no files");
  Path place = Path(".sessionpipe/files") / command.session.id;
  if (command.kind == "prompt") place /= command.nonce;
  std::vector<std::string> contents;
  std::string lines = "\n\nAttached files (saved in this folder):";
  for (const Attachment& file : command.files) {
    try {
      auto fetching = order.fetch(file);
      std::string bytes = co_await std::move(fetching);
      if (std::ssize(bytes) != file.size || net::to_base64url(net::sha256(bytes)) != file.sha256)
        fail("it is not the file that was signed");
      contents.push_back(std::move(bytes));
    } catch (const std::exception& error) {
      fail("{}: {}", inert(file.name), error.what());
    }
    lines += fmt::format("\n- {} ({}, {})", (place / file.name).native(), file.type, size_text(file.size));
  }
  write_files(folder, place, command, contents);
  co_return lines;
}

}  // namespace garth::control
