#pragma once

#include "host.h"
#include "litert/model/model.h"

namespace litefuse::delegate {

// Fills the options of an op, which has its name, from the host's parsed struct. False if its layout is unknown.
bool read_parameters(const host::Node& node, int version, model::Op& op);

}  // namespace litefuse::delegate
