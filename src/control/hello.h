#pragma once

#include "control/catalog.h"

namespace garth::control {

// What a pairing request and a hello both say of this machine.
json::object describe_machine(sessions::Store& store, Catalog& catalog, const Settings& settings,
                              bool is_for_garth);

// Whether that receiver, or a sink there, was added with --pii.
bool hides_people_from(sessions::Store& store, std::string_view origin);

// Takes out of a description what --pii takes out of events.
void hide_people(json::object& machine, const sys::Folders& folders);

}  // namespace garth::control
