#pragma once

#include <cstddef>
#include <vector>

#include "compiler/compilation.h"
#include "tuning/tuning_file.h"

// Between a compilation's choices and the kernels of a file, which another version of the compiler may have written.
namespace litefuse {

std::vector<ExportedKernel> export_kernels(const compiler::Compilation& compilation, const compiler::Choices& choices);

struct Adoption {
  compiler::Choices choices;  // For the whole graph.
  size_t kept = 0;            // Of the file's kernels. The rules chose for the rest.
};

// Keeps as many of the file's kernels as still exist, in their order. Throws an InputError if the file is plainly
// another model's.
Adoption adopt_kernels(const compiler::Compilation& compilation, const TuningFile& file);

}  // namespace litefuse
