#pragma once

#include <span>

#include "litefuse/diagnostics.h"
#include "runtime/engine.h"

namespace litefuse {

// Times whole runs on these inputs, and then each kernel of each step that such a run takes.
diagnostics::Profile profile_run(Engine& engine, std::span<const Bytes> inputs);

}  // namespace litefuse
