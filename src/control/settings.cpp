#include "control/settings.h"

#include <algorithm>

#include <boost/describe/class.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

namespace garth::control {

BOOST_DESCRIBE_STRUCT(TrustedKey, (), (key, name, added_ms, can_confirm))
BOOST_DESCRIBE_STRUCT(Receiver, (),
                      (origin, endpoint, machine, token, rp_id, wait_seconds, tools, is_garths, hides_people,
                       keys))
BOOST_DESCRIBE_STRUCT(Folder, (), (path, is_boxed))
BOOST_DESCRIBE_STRUCT(Settings, (), (mode, folders, receivers, starts_at_once, starts_hourly))

const TrustedKey* Receiver::key(std::string_view id) const {
  const auto found = std::ranges::find(keys, id, &TrustedKey::id);
  return found == keys.end() ? nullptr : &*found;
}

Settings Settings::read(sessions::Store& store) {
  const json::value stored = store.setting("control");
  return stored.is_null() ? Settings() : json::value_to<Settings>(stored);
}

void Settings::edit(sessions::Store& store, const std::function<void(Settings&)>& change) {
  store.transaction([&] {
    Settings settings = read(store);
    change(settings);
    store.set("control", json::value_from(settings));
  });
}

Receiver* Settings::receiver(std::string_view origin) {
  const auto found = std::ranges::find(receivers, origin, &Receiver::origin);
  return found == receivers.end() ? nullptr : &*found;
}

const Folder* Settings::folder_with(const Path& real) const {
  const Folder* innermost = nullptr;
  for (const Folder& folder : folders) {
    if (sys::is_within(real, folder.path) &&
        (innermost == nullptr || folder.path.size() > innermost->path.size()))
      innermost = &folder;
  }
  return innermost;
}

}  // namespace garth::control
