#pragma once

#include <optional>

#include "compiler/options.h"
#include "litefuse/diagnostics.h"
#include "runtime/devices.h"

namespace litefuse::test {

// Runs the op cases on a device other than the reference, each with options of its own.
diagnostics::SelftestResult run_selftest(const FoundDevice& found, std::optional<Precision> precision,
                                         std::optional<Storage> storage, const diagnostics::SelftestOptions& selection);

}  // namespace litefuse::test
