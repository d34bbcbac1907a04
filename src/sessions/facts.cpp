#include "sessions/facts.h"

#include <algorithm>

#include <boost/url/parse.hpp>
#include <fmt/format.h>

#include "net/digest.h"
#include "redact/secrets.h"
#include "sys/process_mark.h"
#include "sys/text.h"
#include "sys/unicode.h"
#include "workspace/checkout.h"
#include "workspace/git/repository.h"

namespace garth::sessions {
namespace {

using net::member;
using net::text_at;

json::value read_json(const Home& home, const Path& file) {
  return net::parse_loose_json(without_byte_order_mark(home.read(file)));
}

std::string without_login(std::string_view url) {
  const auto scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos) return std::string(url);
  std::string_view rest = url.substr(scheme_end + 3);
  rest.remove_prefix(rest.rfind('@') + 1);
  return std::string(url.substr(0, scheme_end + 3)).append(rest.substr(0, rest.find('?')));
}

std::string origin_in(std::string_view config) {
  bool is_origins = false;
  for (std::string_view line : split(config, '\n')) {
    line = trimmed(line);
    if (line.starts_with('[')) is_origins = line.starts_with(R"([remote "origin"])");
    const auto equals = line.find('=');
    if (!is_origins || equals == std::string_view::npos || trimmed(line.substr(0, equals)) != "url") continue;
    std::string url(trimmed(line.substr(equals + 1)));
    std::erase(url, '"');
    return without_login(url);
  }
  return {};
}

// Runs no git, since a box may have written there.
void add_git_facts(const Path& checkout, json::object& facts) {
  constexpr std::string_view kBranch = "ref: refs/heads/";
  try {
    const auto repositories = workspace::find_repositories(checkout);
    if (repositories.empty()) return;
    const std::string head = sys::BoxDir(repositories.front().git_dir).read_file("HEAD").value_or("");
    // Null takes an earlier branch away.
    facts["branch"] = head.starts_with(kBranch)
                          ? json::value(trimmed(std::string_view(head).substr(kBranch.size())))
                          : json::value();
    net::put_text(facts, "repo",
                  origin_in(sys::BoxDir(repositories.front().common_dir).read_file("config").value_or("")));
  } catch (const std::exception&) {
    return;
  }
}

// Of the processes that still run.
std::vector<json::value> claudes_entries_for(const Home& home, const Session& session) {
  std::vector<json::value> entries;
  if (session.harness != kClaude || home.is_boxes()) return entries;
  const Path folder = session.transcript.empty() ? home.claude_folder() : settings_folder_of(session);
  for (const Path& file : home.files_under(folder / "sessions", 0, {".json"})) {
    json::value entry = read_json(home, file);
    const auto pid = static_cast<pid_t>(net::whole_number_at(entry, "pid").value_or(0));
    if (text_at(entry, "sessionId") == session.own_id && !sys::mark_of_process(pid).empty())
      entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

int rank_of_title(std::string_view source) {
  if (source == "custom") return 3;
  return source == "harness" ? 2 : static_cast<int>(!source.empty());
}

std::optional<Account> account_of_endpoint(std::string_view url) {
  const auto parsed = boost::urls::parse_uri(trimmed(url));
  if (!parsed) return std::nullopt;
  const std::string scheme = lowercase(std::string(parsed->scheme()));
  std::string host = lowercase(std::string(parsed->encoded_host()));
  if ((scheme != "https" && scheme != "http") || host.empty() || ("." + host).ends_with(".anthropic.com"))
    return std::nullopt;
  if (parsed->has_port() && parsed->port_number() != (scheme == "https" ? 443 : 80))
    host += fmt::format(":{}", parsed->port_number());
  return Account{.id = "api-" + net::sha256_hex(scheme + "://" + host).substr(0, 16), .name = host};
}

std::optional<Account> claude_account(const Home& home, const Path& settings_folder) {
  const bool is_usual =
      settings_folder == home.path() / ".claude" && !sys::exists(settings_folder / ".claude.json");
  const json::value state = read_json(home, (is_usual ? home.path() : settings_folder) / ".claude.json");
  const json::value& login = member(state, "oauthAccount");
  if (is_session_id(text_at(login, "accountUuid")))
    return Account{.id = std::string(text_at(login, "accountUuid")),
                   .email = std::string(text_at(login, "emailAddress"))};
  return account_of_endpoint(
      text_at(member(read_json(home, settings_folder / "settings.json"), "env"), "ANTHROPIC_BASE_URL"));
}

Path settings_folder_of(const Session& session) {
  // A box's path means nothing on the host.
  if (!session.box.empty() || (session.harness != kClaude && session.harness != kCodex)) return {};
  const auto end = session.transcript.rfind(session.harness == kClaude ? "/projects/" : "/sessions/");
  return end == std::string::npos ? Path() : sys::resolve(session.transcript.substr(0, end)).real;
}

json::object look_up_facts(const Home& home, const Session& session) {
  json::object facts;
  if (home.is_boxes()) add_git_facts(session.box, facts);
  if (home.is_boxes() || session.folder.empty()) return facts;
  add_git_facts(workspace::find_checkout(session.folder, home.path()), facts);
  for (const json::value& entry : claudes_entries_for(home, session)) {
    if (const auto link = text_at(entry, "bridgeSessionId"); is_session_id(link))
      facts.insert({{"url", fmt::format("https://claude.ai/code/{}", link)}, {"attended", true}});
    if (text_at(entry, "nameSource") == "user")
      facts.insert({{"title", text_at(entry, "name")}, {"title_source", "custom"}});
  }
  if (session.facts.contains("account_id")) return facts;
  if (const Path folder = settings_folder_of(session); session.harness == kClaude && !folder.empty())
    net::put_text(facts, "account_id", claude_account(home, folder).value_or(Account{}).id);
  if (session.harness == kDevin)
    net::put_text(facts, "account_id",
                  text_at(member(read_json(home, home.devin_settings()), "devin"), "org_id"));
  return facts;
}

std::ptrdiff_t count_open_in_claude(const Home& home, const Session& session) {
  return std::ssize(claudes_entries_for(home, session));
}

void merge_facts(json::object& facts, const json::object& more) {
  constexpr std::size_t kLongest = 1024;
  const auto source_in = [](const json::object& object) {
    const json::value* source = object.if_contains("title_source");
    return source != nullptr && source->is_string() ? rank_of_title(source->get_string()) : 0;
  };
  const bool takes_title =
      source_in(more) > source_in(facts) || (source_in(more) == source_in(facts) && source_in(more) > 1);
  for (const auto& [key, value] : more) {
    if (value == "" || (key.starts_with("title") && !takes_title)) continue;
    // A link shows that someone attends, whatever a later hook's variables say.
    if (key == "attended" && facts.contains("url")) {
      facts[key] = true;
    } else {
      facts[key] =
          value.is_string() ? json::value(cut_end(redact::secrets(value.get_string()), kLongest)) : value;
    }
  }
}

std::string tilded(const Path& path, const sys::Folders& folders) {
  for (const Path& home : {folders.home, folders.home_spelled}) {
    if (home != "/" && sys::is_within(path, home)) return "~" + path.native().substr(home.native().size());
  }
  return path;
}

}  // namespace garth::sessions
