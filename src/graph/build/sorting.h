#pragma once

#include "graph/build/term.h"

namespace litefuse::lowering {

// For each row of [rows, length]: the int32 indices of its `count` largest values, in descending order. Of equal values
// the earlier one comes first.
Term indices_of_largest(Term values, int64_t count);

}  // namespace litefuse::lowering
