#include "sessions/daemon_environment.h"

#include <array>

#include "store/versioned_file.h"
#include "sys/text.h"

namespace garth::sessions {
namespace {

constexpr store::Format kFormat{.kind = "environment", .version = 1};

}  // namespace

Environment lasting_variables(const Environment& environment) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"home", "path", "user", "shell", "lang", "tz", "claude_config_dir", "codex_home", "ssl_cert_file",
       "https_proxy", "http_proxy", "all_proxy", "no_proxy", "dbus_session_bus_address"});
  Environment kept;
  for (const auto& [name, value] : environment) {
    if (contains(kNames, lowercase(name)) || name.starts_with("SESSIONPIPE_ACP_") ||
        (name.starts_with("XDG_") && (name.ends_with("_HOME") || name.ends_with("_DIR"))))
      kept.emplace(name, name == "SSL_CERT_FILE" && !value.empty() ? std::filesystem::absolute(value).native()
                                                                   : value);
  }
  return kept;
}

void save_environment(const spool::Spool& spool, const Environment& environment) {
  sys::make_private_dirs(spool.folder());
  store::write_cache(spool.environment(), kFormat, sys::to_entries(lasting_variables(environment)));
}

Environment saved_environment(const spool::Spool& spool) {
  return sys::from_entries(
      store::read_cache(spool.environment(), kFormat).value_or(std::vector<std::string>()));
}

}  // namespace garth::sessions
