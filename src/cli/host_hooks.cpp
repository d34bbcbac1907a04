// `garth hooks`.

#include "sessions/host_hooks.h"

#include <algorithm>

#include "box/survey.h"
#include "cli/context.h"
#include "cli/output.h"
#include "sessions/daemon_environment.h"
#include "sys/error.h"

namespace garth::cli {
namespace {

bool is_named(const sessions::HookFile& file, const std::string& word) {
  return word == file.harness->name || (!word.empty() && word == file.harness->agent);
}

// With no helper, takes them out.
int rewrite_all(const Site& site, const Options& options, const Path& helper) {
  auto files = sessions::hook_files(sessions::Home(site.folders, site.environment, {}), site.environment);
  for (const auto& word : options.words) {
    if (std::ranges::none_of(files, [&](const auto& file) { return is_named(file, word); }))
      fail("garth has no hooks for \"{}\"; name claude-code, codex, gemini-cli, antigravity or devin",
           inert(word));
  }
  std::erase_if(files, [&](const sessions::HookFile& file) {
    return options.words.empty()
               ? !file.is_in_use
               : std::ranges::none_of(options.words, [&](const auto& word) { return is_named(file, word); });
  });
  if (files.empty())
    say("found no agent on this machine; to set one up anyway, name it. Boxes need no hooks installed");
  int status = 0;
  for (const sessions::HookFile& file : files) {
    try {
      const auto rewrites = sessions::plan_hooks(file, helper, site.folders.state);
      if (rewrites.empty()) say("{}: {} needs no change", file.harness->name, inert(file.path.native()));
      for (const sessions::Rewrite& rewrite : rewrites) {
        if (!options.dry_run) rewrite.apply();
        say("{}: {} {}", file.harness->name, options.dry_run ? "would change" : "changed",
            inert(rewrite.path().native()));
      }
    } catch (const std::exception& error) {
      say("{}: left {} as it is: {}", file.harness->name, inert(file.path.native()), error.what());
      status = kFailureStatus;
    }
  }
  return status;
}

}  // namespace

int hooks_install(const Options& options) {
  const Site site = Site::here();
  const Path helper = box::find_helper();
  box::Reach(site.folders.state, {}, {}).require_outside(helper, "the program");
  if (!options.dry_run) sessions::save_environment(spool::Spool(site.folders.state), site.environment);
  return rewrite_all(site, options, helper);
}

int hooks_uninstall(const Options& options) {
  return rewrite_all(Site::here(), options, {});
}

}  // namespace garth::cli
