#include "board/gate.h"

#include "sys/text.h"

namespace garth::board {
namespace {

bool lists(const json::value& holder, std::string_view key, std::string_view item) {
  return contains(net::items_at(holder, key), json::value(item));
}

}  // namespace

bool takes_device_keys(const json::value& hello) {
  return lists(hello, "key_types", "device");
}

std::string_view why_too_old(const json::value& hello, const control::Command& command) {
  const bool has_options = !command.permission.empty() || !command.model.empty();
  if ((has_options || command.folder.starts_with('~')) && !net::member(hello, "start").is_object())
    return "That machine takes no level, model or folder under ~. Upgrade it, or leave those out.";
  if (!command.files.empty() && !net::is_true_at(hello, command.kind == "start" ? "files" : "prompt_files"))
    return "That machine takes no files here. Upgrade it, or leave them out.";
  if (command.key && command.key->is_device && !takes_device_keys(hello))
    return "That machine takes only passkeys. Upgrade it.";
  return {};
}

std::string_view why_not_offered(const json::value& hello, const control::Command& command) {
  constexpr std::size_t kMostListed = 20;  // A machine with more can start those too.
  if (command.kind != "start") return {};
  const std::string& harness = command.session.harness;
  const json::value& options = net::member(net::member(hello, "start"), harness);
  if (!lists(hello, "harnesses", harness) && net::items_at(hello, "harnesses").size() < kMostListed)
    return "That machine does not have that agent.";
  if (!command.permission.empty() && !lists(options, "permissions", command.permission))
    return "That machine does not offer that level. Choose another, or change its mode there.";
  if (!command.model.empty() && !net::is_true_at(options, "any_model") &&
      !lists(options, "models", command.model))
    return "That machine does not offer that model.";
  return {};
}

}  // namespace garth::board
