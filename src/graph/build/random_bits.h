#pragma once

#include "graph/build/term.h"

// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". Each block of words is
// a function of a key and a counter, so all blocks are computed at once. Keys and counters are int64 of shape [1], and
// block i uses `counter` + i.
namespace litefuse::lowering {

// Philox4x32-10: four int32 columns of [blocks, 1]. `stream` is the upper half of its 128-bit counter.
std::vector<Term> philox(Term key, Term counter, Term stream, int64_t blocks);
// Threefry2x32-20: two such columns.
std::vector<Term> threefry(Term key, Term counter, int64_t blocks);

// The low `count` bits of integers, for a count below their width.
Term low_bits(Term x, int count);

}  // namespace litefuse::lowering
