#pragma once

#include "control/catalog.h"

namespace garth::control {

// What a pairing request and a hello both say of this machine.
json::object describe_machine(sessions::Store& store, Catalog& catalog, const Settings& settings,
                              bool is_for_garth);

}  // namespace garth::control
