#pragma once

#include "graph/build/term.h"

// Scatters, scans and searches, written with gathers and reductions. None needs atomics, so results repeat exactly.
namespace litefuse::lowering {

// Gives indices as int32, and makes it an error for one to be outside [0, limit). `limits` has one entry, or one for
// each entry of the last axis.
Term checked_indices(Term indices, const Shape& limits);
// Checks and flattens indices whose last axis holds coordinates along the leading axes of `shape`.
Term flat_indices(Term indices, const Shape& shape);

// The value that leaves any other unchanged under the reduction, as a scalar of the type of `like`.
Term identity_of(Reduction reduction, Term like);
Term combine(Reduction reduction, Term x, Term y);

// In these, `positions` is int32 [updates] and names a row for each update. Those outside [0, rows) are ignored.
// [rows, width]: the reduction of the rows of `values`, [updates, width], that name each row, or else the identity.
Term scatter_reduce(Reduction reduction, Term positions, Term values, int64_t rows);
// Replaces each row of `base`, [rows, width], by the last row of `values` that names it.
Term scatter_replace(Term base, Term positions, Term values);

// The prefix sums along axis 1 of [before, length, after].
Term running_sums(Term x, bool is_exclusive);

// For each of `values`: how many entries of an ascending table of rank 1 are not above it.
Term upper_bound(Term table, Term values);

// Pads with a scalar, which may be computed at run time.
Term pad_with(Term x, const Shape& before, const Shape& after, Term value);

}  // namespace litefuse::lowering
