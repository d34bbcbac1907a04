#pragma once

#include "gateway/web_client.h"
#include "supervisor/site.h"

namespace garth::supervisor {

// From the person's own config: a repo has no say in where garth sends anything.
inline gateway::WebClient::Setup web_setup(const Site& site) {
  const config::Config config = load_settings(site, std::nullopt, std::nullopt).config;
  return {.environment = site.environment,
          .roots = roots_for(site, config),
          .connect_to = config.network.connect_to};
}

}  // namespace garth::supervisor
