#include "control/attachments.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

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

Path place_for(const Command& command) {
  const Path place = Path(".sessionpipe/files") / command.session.id;
  return command.kind == "prompt" ? place / command.nonce : place;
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
    remove_attachments(command, folder);
    throw;
  }
}

}  // namespace

net::Task<std::string> save_attachments(const Order& order, const sys::BoxDir& folder) {
  const Command& command = order.command;
  if (command.files.empty()) co_return "";
  if (command.session.id.starts_with('.')) fail("a session whose id starts with a dot can have no files");
  const Path place = place_for(command);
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

// By name, since a box could fill the folder with more than the daemon has time to remove.
void remove_attachments(const Command& command, const sys::BoxDir& folder) {
  if (command.files.empty()) return;
  const Path place = place_for(command);
  const sys::Fd opened = folder.open(place, O_PATH | O_DIRECTORY);
  for (const Attachment& file : command.files) ::unlinkat(opened.get(), file.name.c_str(), 0);
  folder.remove_empty_parents(place / command.files.front().name);
}

}  // namespace garth::control
