#include "sys/process_mark.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <optional>

#include <fmt/format.h>

#include "sys/fd.h"
#include "sys/text.h"

namespace garth::sys {
namespace {

struct Standing {
  std::string name;
  pid_t parent = 0;
  std::string mark;
};

std::optional<Standing> standing_of(pid_t pid) {
  constexpr std::size_t kStartField = 19;
  std::array<char, 1024> bytes{};
  const Fd file(::open(fmt::format("/proc/{}/stat", pid).c_str(), O_RDONLY | O_CLOEXEC));
  if (::read(file.get(), bytes.data(), bytes.size() - 1) <= 0) return std::nullopt;
  const std::string_view line = bytes.data();
  const auto name_start = line.find('(') + 1;
  const auto name_end = line.rfind(") ");
  const auto fields = split(line.substr(name_end + 2), ' ');
  if (fields.size() <= kStartField || fields[0] == "Z") return std::nullopt;
  return Standing{.name = std::string(line.substr(name_start, name_end - name_start)),
                  .parent = parse_number<pid_t>(fields[1]).value_or(0),
                  .mark = fmt::format("{}:{}", pid, fields[kStartField])};
}

}  // namespace

std::string mark_of_process(pid_t pid) {
  return standing_of(pid).value_or(Standing{}).mark;
}

std::string mark_of_caller(pid_t pid) {
  constexpr auto kShells =
      std::to_array<std::string_view>({"sh", "dash", "bash", "zsh", "fish", "ksh", "ash"});
  constexpr int kMostShells = 4;
  auto process = standing_of(pid);
  for (int count = 0; process && count <= kMostShells; ++count) {
    process = standing_of(process->parent);
    if (process && !contains(kShells, process->name)) return process->mark;
  }
  return {};
}

bool is_running(std::string_view mark) {
  const auto pid = parse_number<pid_t>(mark.substr(0, mark.find(':')));
  return pid && mark_of_process(*pid) == mark;
}

pid_t peer_process(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

}  // namespace garth::sys
