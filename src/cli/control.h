#pragma once

#include "cli/sessions.h"
#include "control/settings.h"

namespace garth::cli {

// A receiver that does not know the mode would show this machine as safer than it is.
void require_inherit(const sessions::Discovery& receiver);

// Throws unless it is a folder.
control::Folder folder_named(const Site& site, const std::string& word, bool is_boxed);

void allow_folder(control::Settings& settings, const control::Folder& folder);

}  // namespace garth::cli
