#include "daemon/service.h"

#include <unistd.h>

#include <fmt/ranges.h>

#include "sys/child.h"
#include "sys/error.h"
#include "sys/text.h"

namespace garth::daemon {
namespace {

// systemd reads specifiers everywhere, and variables in a command's arguments.
std::string unit_word(std::string_view text, bool expands_variables) {
  std::string word = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      word += fmt::format("\\x{:02x}", c);
      continue;
    }
    if (c == '"' || c == '\\') word += '\\';
    if (c == '%' || (c == '$' && expands_variables)) word += c;
    word += c;
  }
  return word + '"';
}

std::string unit_for(const Service& service) {
  const std::string& program = service.argv.front();
  if (inert(program) != program || program.find_first_of("\"'\\\t\n") != std::string::npos)
    fail("systemd runs no program with a quote, a backslash or a control character in its path; move {}",
         inert(program));
  std::string unit = fmt::format("[Unit]\nDescription={}\n\n[Service]\nExecStart=", service.description);
  for (const auto& word : service.argv) {
    const bool is_program = &word == service.argv.data();
    unit.append(is_program ? "" : " ").append(unit_word(word, !is_program));
  }
  for (const auto& entry : sys::to_entries(service.environment))
    unit += "\nEnvironment=" + unit_word(entry, false);
  // A box that it started may have the person's own commands in it by now.
  return unit +
         "\nRestart=on-failure\nRestartSec=2\nKillMode=process\n\n[Install]\nWantedBy=default.target\n";
}

std::string element(std::string_view tag, std::string_view text) {
  std::string escaped;
  for (const char c : text)
    escaped += std::string_view("&<>\r").contains(c) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return fmt::format("<{0}>{1}</{0}>", tag, escaped);
}

std::string property_list_for(const Service& service) {
  std::string arguments;
  for (const auto& word : service.argv) arguments += "    " + element("string", word) + "\n";
  std::string variables;
  for (const auto& [name, value] : service.environment)
    variables += "    " + element("key", name) + element("string", value) + "\n";
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>{}
  <key>ProgramArguments</key>
  <array>
{}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
)",
                     element("string", service.name), arguments, variables);
}

Path file_for(const Service& service, Manager manager, const sys::Folders& folders) {
  if (manager == Manager::kLaunchd) return folders.home / "Library/LaunchAgents" / (service.name + ".plist");
  return folders.config_file.parent_path().parent_path() / "systemd/user" / (service.name + ".service");
}

ServicePlan::Step systemctl(std::string_view verb, const std::string& name = {}) {
  ServicePlan::Step step{.argv = {"systemctl", "--user", std::string(verb)}};
  if (!name.empty()) step.argv.push_back(name + ".service");
  return step;
}

}  // namespace

bool has_systemd(const Environment& environment) {
  const Path runtime = sys::variable(environment, "XDG_RUNTIME_DIR");
  return runtime.is_absolute() && sys::exists(runtime / "systemd/private") &&
         sys::find_program(environment, "systemctl");
}

ServicePlan plan_install(const Service& service, Manager manager, const sys::Folders& folders) {
  const Path file = file_for(service, manager, folders);
  if (manager == Manager::kLaunchd)
    return {file,
            property_list_for(service),
            {{.argv = {"launchctl", "bootstrap", fmt::format("gui/{}", ::getuid()), file}}}};
  return {file,
          unit_for(service),
          {systemctl("daemon-reload"),
           systemctl("enable", service.name),
           systemctl("restart", service.name),
           {.argv = {"loginctl", "--no-ask-password", "enable-linger"},
            .if_it_fails =
                "it will end when you log out, until you run: sudo loginctl enable-linger \"$USER\""}}};
}

ServicePlan plan_removal(const Service& service, Manager manager, const sys::Folders& folders) {
  ServicePlan plan{.file = file_for(service, manager, folders)};
  if (manager == Manager::kLaunchd) {
    plan.steps = {{.argv = {"launchctl", "bootout", fmt::format("gui/{}/{}", ::getuid(), service.name)}}};
  } else {
    plan.steps = {{.argv = {"systemctl", "--user", "disable", "--now", service.name + ".service"}},
                  systemctl("daemon-reload")};
  }
  for (auto& step : plan.steps) step.if_it_fails = fmt::format("{} failed", fmt::join(step.argv, " "));
  return plan;
}

std::vector<std::string> carry_out(const ServicePlan& plan, const Environment& environment) {
  if (!plan.content.empty()) {
    sys::make_private_dirs(plan.file.parent_path());
    sys::replace_file(plan.file, plan.content);
  }
  std::vector<std::string> remarks;
  for (ServicePlan::Step step : plan.steps) {
    const std::string line = fmt::format("{}", fmt::join(step.argv, " "));
    const auto program = sys::find_program(environment, step.argv.front());
    if (program) step.argv.front() = *program;
    const sys::Outcome outcome = program ? sys::run({.argv = step.argv, .environment = environment})
                                         : sys::Outcome{.status = 1, .err = "it is not installed"};
    if (outcome.status != 0 && step.if_it_fails.empty())
      fail("{} failed: {}", inert(line), inert(trimmed(outcome.err)));
    if (outcome.status != 0) remarks.push_back(step.if_it_fails);
    if (plan.content.empty()) sys::remove_tree(plan.file);
  }
  return remarks;
}

}  // namespace garth::daemon
