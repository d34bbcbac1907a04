// `garth connect` and `garth control pair`.

#include <algorithm>
#include <thread>

#include <fmt/ranges.h>

#include "cli/control.h"
#include "cli/daemon.h"
#include "cli/output.h"
#include "cli/qr_code.h"
#include "control/fields.h"
#include "control/hello.h"
#include "credentials/secret.h"
#include "daemon/daemon.h"
#include "net/digest.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/terminal.h"
#include "sys/text.h"

namespace garth::cli {
namespace {

using control::is_base64url;
using control::Receiver;
using net::member;
using net::text_at;
using namespace std::chrono_literals;

Receiver receiver_at(const sessions::Discovery& found) {
  constexpr std::size_t kMostTools = 8;
  const std::string_view rp_id = text_at(member(found.control(), "signing"), "rp_id");
  if (!found.can("control") || rp_id.empty())
    fail("{} takes no signed commands; for events alone, use: garth sink add", found.origin);
  Receiver receiver{.origin = found.origin,
                    .endpoint = found.endpoint("control"),
                    .rp_id = std::string(rp_id),
                    .wait_seconds = std::clamp<std::int64_t>(
                        net::whole_number_at(found.control(), "wait_max_s").value_or(25), 1, 25),
                    .is_garths = found.can("garth")};
  for (const json::value& tool : net::items_at(found.control(), "session_tools")) {
    const std::string name = net::as_text(tool);
    if (name.starts_with("mcp__") && is_base64url(name, 6, 69) && receiver.tools.size() < kMostTools)
      receiver.tools.push_back(name);
  }
  return receiver;
}

class Pairing {
 public:
  Pairing(SessionStore& opened, const Options& options)
      : opened_(opened),
        found_(opened.discover(sessions::Discovery::parse_address(options.words.front()).origin())),
        receiver_(receiver_at(found_)),
        settings_(control::Settings::read(opened.store)),
        sink_token_(secret_from(options.token, "token")) {
    receiver_.hides_people = options.pii || control::hides_people_from(opened.store, found_.origin);
    for (const sessions::Sink& sink : sessions::read_sinks(opened.store)) {
      if (sink_token_.empty() && sink.origin == found_.origin && sink.pause.empty()) sink_token_ = sink.token;
    }
    if (sink_token_.empty() && !net::is_true_at(found_.control(), "open_pairing"))
      fail("{} needs a token to pair; get one there, and give it with --token -", found_.origin);
    choose_mode(options);
    choose_folders(options);
    name_machine(opened, options);
    if (const Receiver* earlier = settings_.receiver(found_.origin)) receiver_.machine = earlier->machine;
  }

  // Returns once the person has approved it, and it is stored.
  void run() {
    constexpr int kMostCodes = 6;
    for (int count = 0; count < kMostCodes; ++count) {
      const std::string code = offer();
      if (const json::value paired = await_approval(code); !paired.is_null()) {
        take(paired, code);
        return;
      }
      say("that link has expired");
    }
    fail("nobody approved the pairing; run this again when you can");
  }

  const sessions::Discovery& found() const { return found_; }
  const std::string& sink_token() const { return sink_token_; }

 private:
  void choose_mode(const Options& options) {
    if (!options.mode.empty()) settings_.mode = options.mode;
    if (settings_.mode != control::kInherit) return;
    require_inherit(found_);
    for (const Receiver& other : settings_.receivers) require_inherit(opened_.discover(other.origin));
  }

  void choose_folders(const Options& options) {
    const Site& site = opened_.site;
    for (const auto& word : options.folders) folders_.push_back(folder_named(site, word, true));
    if (folders_.empty() && settings_.folders.empty() && sys::exists(site.project.checkout() / ".git") &&
        !box::why_no_checkout(site.project.checkout(), site.folders))
      folders_.push_back({.path = site.project.checkout()});
    for (const auto& folder : folders_) allow_folder(settings_, folder);
  }

  std::string offer() {
    control::Catalog catalog(daemon::host_for(opened_.site));
    json::object request = control::describe_machine(opened_.store, catalog, settings_, receiver_.is_garths);
    if (receiver_.hides_people) control::hide_people(request, opened_.site.folders);
    net::put_text(request, "machine", receiver_.machine);
    if (sink_token_.empty()) request["poll_key"] = poll_key_;
    const net::Reply reply = opened_.ask(sessions::json_request(
        "POST", receiver_.endpoint + "/pair", sink_token_, inert_json(json::serialize(request))));
    if (reply.head.status / 100 == 4 && reply.head.status != 429 && reply.head.status != 401 &&
        !receiver_.machine.empty()) {
      receiver_.machine.clear();  // It has been removed there.
      return offer();
    }
    if (reply.head.status == 401 && !sink_token_.empty() &&
        net::is_true_at(found_.control(), "open_pairing")) {
      say("{} does not know that token, so this pairs without one", found_.origin);
      sink_token_.clear();
      return offer();
    }
    if (reply.head.status / 100 != 2) fail("{} would not pair: {}", found_.origin, sessions::describe(reply));
    const json::value started = net::parse_json(reply.body);
    receiver_.machine = text_at(started, "machine");
    const std::string url(text_at(started, "url"));
    if (!receiver_.machine.starts_with("m_") || !is_base64url(receiver_.machine, 18, 42) ||
        !is_base64url(text_at(started, "code"), 6, 32))
      fail("{} gave no pairing code that can be used", found_.origin);
    show_qr_code(url);
    say("open this on the device that you will sign from:\n  {}\nApprove it only if the page shows these "
        "digits: {}",
        inert(url), inert(text_at(started, "check")));
    return std::string(text_at(started, "code"));
  }

  // Null if the code has expired.
  json::value await_approval(const std::string& code) const {
    for (const auto end = std::chrono::steady_clock::now() + 30min; std::chrono::steady_clock::now() < end;) {
      std::this_thread::sleep_for(rest_);
      rest_ = std::min<std::chrono::milliseconds>(rest_ + 50ms, 1s);
      net::Reply reply;
      try {
        reply = opened_.ask(sessions::json_request("GET", receiver_.endpoint + "/pair?code=" + code,
                                                   sink_token_.empty() ? poll_key_ : sink_token_));
      } catch (const std::exception&) {
        continue;
      }
      json::value state = net::parse_json(reply.body);
      if (reply.head.status == 401) fail("{} would not pair: {}", found_.origin, sessions::describe(reply));
      if (reply.head.status == 404 || text_at(state, "status") == "expired") break;
      if (text_at(state, "status") == "paired") return state;
    }
    return {};
  }

  void take(const json::value& paired, const std::string& code) {
    const auto key = control::enrol(member(paired, "key"), member(paired, "proof"), receiver_.machine, code,
                                    receiver_.rp_id);
    if (!key)
      fail("the key that {} handed over did not sign this pairing, so nothing was paired", found_.origin);
    const auto token_at = [&](std::string_view name) {
      return text_at(paired, name).empty() ? ""
                                           : std::string(credentials::Secret(text_at(paired, name)).expose());
    };
    receiver_.token = token_at("token");
    if (const std::string token = token_at("sink_token"); !token.empty()) sink_token_ = token;
    control::Settings::edit(opened_.store, [&](control::Settings& settings) {
      if (Receiver* earlier = settings.receiver(receiver_.origin);
          earlier != nullptr && earlier->machine == receiver_.machine) {
        if (receiver_.token.empty()) receiver_.token = earlier->token;
        if (earlier->rp_id == receiver_.rp_id) receiver_.keys = earlier->keys;
      }
      if (receiver_.token.empty())
        fail("{} handed over no token for this machine; remove the machine there, and pair again",
             found_.origin);
      std::erase_if(receiver_.keys, [&](const control::TrustedKey& other) { return other.id() == key->id; });
      receiver_.keys.push_back({.key = key->to_json(), .added_ms = sys::now_ms()});
      std::erase_if(settings.receivers,
                    [&](const Receiver& other) { return other.origin == receiver_.origin; });
      settings.receivers.push_back(receiver_);
      settings.mode = settings_.mode;
      for (const auto& folder : folders_) allow_folder(settings, folder);
    });
    const std::string_view account = text_at(paired, "account");
    say("paired with {} in {} mode{}{}", found_.origin, settings_.mode,
        account.empty() ? "" : ", approved by ", inert(account));
    if (!account.empty()) say("if that is not you, run: garth control off");
    for (const auto& folder : settings_.folders)
      say("commands may act in {}{}", inert(folder.path), folder.is_boxed ? "" : " (unboxed)");
    if (settings_.folders.empty()) say("no folder is allowed yet; run: garth control folders add FOLDER");
    if (!receiver_.tools.empty())
      say("its sessions may use these tools unasked: {}", fmt::join(receiver_.tools, ", "));
  }

  SessionStore& opened_;
  sessions::Discovery found_;
  Receiver receiver_;
  control::Settings settings_;
  std::vector<control::Folder> folders_;
  std::string sink_token_;
  std::string poll_key_ = net::random_base64url(32);
  mutable std::chrono::milliseconds rest_ = 50ms;
};

int choose_tier(SessionStore& opened, const Options& options, const std::string& origin) {
  if (options.tier) return *options.tier;
  for (const sessions::Sink& sink : sessions::read_sinks(opened.store)) {
    if (sink.origin == origin) return sink.tier;
  }
  if (sys::can_ask() &&
      sys::confirm("Send it your conversations and the names of tools, with secrets redacted (tier 2)?",
                   true))
    return 2;
  say("it gets only which sessions there are and how they stand; for conversations and approvals, add --tier "
      "2");
  return 0;
}

}  // namespace

int control_pair(const Options& options) {
  SessionStore opened;
  Pairing(opened, options).run();
  keep_daemon_running(opened);
  return 0;
}

int connect(const Options& options) {
  SessionStore opened;
  Pairing pairing(opened, options);
  sessions::Sink sink{.tier = choose_tier(opened, options, pairing.found().origin),
                      .hides_people = options.pii};
  sink.adopt(pairing.found());
  for (const sessions::Sink& earlier : sessions::read_sinks(opened.store)) {
    if (earlier.origin == sink.origin) sink.name = earlier.name;
  }
  pairing.run();
  sink.token = pairing.sink_token();
  if (sink.token.empty()) {
    say("it gave no token for events; get one there, and run: garth sink add {} --token -", sink.origin);
  } else {
    add_sink(opened, std::move(sink), options);
  }
  keep_daemon_running(opened);
  say("agents in boxes are heard by themselves; for those on the host, run: garth hooks install");
  return 0;
}

}  // namespace garth::cli
