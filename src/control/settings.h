#pragma once

// What the person has chosen at this machine's terminal. No command changes it, but for key.add.

#include <functional>
#include <string>
#include <vector>

#include "control/keys.h"
#include "sessions/store.h"

namespace garth::control {

struct TrustedKey {
  json::object key;
  std::string name;
  std::int64_t added_ms = 0;
  // Not if a day key alone added it, or a day key could make its own confirms.
  bool can_confirm = true;

  std::string id() const { return net::as_text(key.at("id")); }
};

struct Receiver {
  std::string origin;
  std::string endpoint;
  std::string machine;
  std::string token;
  std::string rp_id;
  std::int64_t wait_seconds = 25;
  std::vector<std::string> tools;  // As they were at pairing, since nobody signs a change to them.
  bool is_garths = false;
  bool hides_people = false;  // Its first hello may go before there is a sink.
  std::vector<TrustedKey> keys;

  const TrustedKey* key(std::string_view id) const;
  std::string host() const { return origin.substr(origin.find("://") + 3); }
};

struct Folder {
  std::string path;  // With no link in it.
  bool is_boxed = true;
};

struct Settings {
  std::string mode = "safe";
  std::vector<Folder> folders;
  std::vector<Receiver> receivers;
  std::int64_t starts_at_once = 2;
  std::int64_t starts_hourly = 10;

  static Settings read(sessions::Store& store);
  static void edit(sessions::Store& store, const std::function<void(Settings&)>& change);

  // Null when there is none.
  Receiver* receiver(std::string_view origin);
  const Folder* folder_with(const Path& real) const;  // The innermost.
};

}  // namespace garth::control
