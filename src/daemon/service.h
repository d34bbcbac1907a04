#pragma once

// Any of garth's long-running programs as a service of the person's own.

#include <string>
#include <vector>

#include "sys/environment.h"
#include "sys/folders.h"

namespace garth::daemon {

struct Service {
  std::string name;
  std::string description;
  std::vector<std::string> argv;
  Environment environment;
};

enum class Manager : std::uint8_t { kSystemd, kLaunchd };

// What installing or removing one takes.
struct ServicePlan {
  struct Step {
    std::vector<std::string> argv;
    std::string if_it_fails;  // What to say. Empty: it must succeed.
  };

  Path file;
  std::string content;  // Empty: the file is removed, after the first step.
  std::vector<Step> steps;
};

// Whether the person has a systemd of their own running.
bool has_systemd(const Environment& environment);

ServicePlan plan_install(const Service& service, Manager manager, const sys::Folders& folders);
ServicePlan plan_removal(const Service& service, Manager manager, const sys::Folders& folders);

// Returns what to tell the person.
std::vector<std::string> carry_out(const ServicePlan& plan, const Environment& environment);

}  // namespace garth::daemon
