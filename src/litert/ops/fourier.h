#pragma once

#include "graph/build/term.h"

// What the audio ops take from complex.cpp.
namespace litefuse::lowering {

// The squared magnitudes of frequencies 0 to length / 2 of each row of [rows, length]. The length is a power of two.
Term power_spectrum(Term rows);

constexpr int64_t kMaxFourierLength = 1 << 22;

}  // namespace litefuse::lowering
