#pragma once

#include <functional>
#include <memory>

#include "runtime/exec/executable.h"

namespace litefuse {

struct LoadedProgram {
  Program program;
  std::unique_ptr<Executable> executable;
};

// `plan` compiles for `device.target()`. Whenever the driver refuses a kernel, that target gets smaller workgroups and
// less shared memory, and `plan` is called again. The last refusal is thrown when nothing smaller is left.
LoadedProgram plan_and_load(Device& device, const std::function<Program()>& plan,
                            const ExecutableOptions& options = {});

}  // namespace litefuse
