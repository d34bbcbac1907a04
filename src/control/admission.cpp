#include "control/admission.h"

#include <fmt/ranges.h>

#include "box/reach.h"
#include "sys/text.h"
#include "workspace/checkout.h"

namespace garth::control {
namespace {

std::unexpected<json::object> refuse(std::string_view code, std::string_view detail) {
  return std::unexpected(refusal(code, detail));
}

constexpr std::string_view kBehindLink = "that folder is behind a link that a box could have made";
constexpr std::string_view kNotAllowed =
    "that folder is not allowed; at the machine, run: garth control folders add FOLDER";

}  // namespace

Admitted<sessions::Session> admit_session(const sessions::Desk& desk, const Settings& settings,
                                          const sessions::Reference& reference) {
  auto session = desk.store.find(reference);
  if (!session || session->is_forgotten) return refuse("no_session", "this machine knows no such session");
  if (session->folder.empty()) return refuse("folder", "that session's folder is not known");
  const sys::Resolution place = sys::resolve(session->folder);
  if (session->box.empty() && box::Reach(desk.folders.state, {}, {}).planted_link(place))
    return refuse("folder", kBehindLink);
  Path real = place.real;
  // The box may have put a link there, or a repository that would get a box of its own.
  if (!session->box.empty() &&
      (!sys::is_within(real, session->box) || !sys::is_directory(real) ||
       (real != session->box && workspace::find_checkout(real, "/") != session->box)))
    real = session->box;
  if (settings.folder_with(real) == nullptr) return refuse("folder", kNotAllowed);
  session->folder = real;
  return std::move(*session);
}

Admitted<sessions::Session> admit_start(sessions::Store& store, Catalog& catalog, const Settings& settings,
                                        const Order& order) {
  const Command& command = order.command;
  const sys::Folders& folders = catalog.host().folders;
  const Path named = folders.expand(command.folder);
  const sys::Resolution place = named.is_absolute() ? sys::resolve(named) : sys::Resolution{};
  const Folder* allowed = settings.folder_with(place.real);
  if (allowed == nullptr) return refuse("folder", kNotAllowed);
  if (!sys::is_directory(place.real)) return refuse("folder", "there is no such folder");
  if (box::Reach(folders.state, {}, {}).planted_link(place)) return refuse("folder", kBehindLink);
  const Path checkout = workspace::find_checkout(place.real, folders.home);
  if (const auto why = box::why_no_checkout(checkout, folders); why && allowed->is_boxed)
    return refuse("folder",
                  fmt::format("that folder {}, so no box may have it; choose a project's folder", *why));

  const Drivable* agent = find_drivable(command.session.harness);
  if (agent == nullptr || !catalog.is_installed(*agent))
    return std::unexpected(
        ack_of("unsupported", fmt::format("{} is not installed on this machine", command.session.harness)));
  if (const auto levels = catalog.levels(*agent, settings);
      !command.permission.empty() && !contains(levels, command.permission)) {
    return refuse("permission", levels.empty()
                                    ? "that agent takes no level"
                                    : fmt::format("in {} mode, this machine starts that agent only at: {}",
                                                  settings.mode, fmt::join(levels, ", ")));
  }
  if (!command.model.empty() && agent->dialect != Dialect::kClaude && agent->dialect != Dialect::kCodex)
    return refuse("model", "that agent takes no model");
  if (!allowed->is_boxed && !order.is_confirmed)
    return refuse("permission",
                  "a start outside a box must be confirmed with a passkey; a day key is not enough");
  if (store.find(command.session)) return refuse("bad_session", "there is a session with that id already");
  sessions::Session session{
      .harness = command.session.harness,
      .id = command.session.id,
      .own_id = agent->dialect == Dialect::kClaude ? command.session.id : "",
      .box = allowed->is_boxed ? checkout : Path(),
      .folder = place.real,
      .level = command.permission.empty() ? catalog.usual_level(*agent, settings) : command.permission,
      .model = command.model};
  if (agent->dialect == Dialect::kClaude) session.facts["attended"] = true;
  return session;
}

json::object applied_to(const sessions::Session& session) {
  json::object applied{{"permission", session.level}};
  net::put_text(applied, "model", session.model);
  return applied;
}

sessions::Reference follow_forks(sessions::Store& store, sessions::Reference reference) {
  for (auto session = store.find(reference); session && !session->fork.empty();
       session = store.find(reference))
    reference.id = session->fork;
  return reference;
}

}  // namespace garth::control
