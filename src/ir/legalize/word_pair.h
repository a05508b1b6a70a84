#pragma once

#include "ir/legalize/rewriter.h"

// The arithmetic of int64, on int32 instructions.
namespace litefuse::ir {

struct WordPair {
  Scalar low;
  Scalar high;
  bool is_narrow = false;  // `high` is known to be the sign of `low`.
};

WordPair widen(Scalar word);
WordPair operator+(const WordPair& a, const WordPair& b);
WordPair operator-(const WordPair& a, const WordPair& b);
WordPair operator-(const WordPair& a);
WordPair operator*(const WordPair& a, const WordPair& b);
WordPair operator/(const WordPair& a, const WordPair& b);
WordPair operator<<(const WordPair& a, Scalar bits);
WordPair operator>>(const WordPair& a, Scalar bits);
Scalar operator<(const WordPair& a, const WordPair& b);
Scalar equal(const WordPair& a, const WordPair& b);
WordPair select(Scalar condition, const WordPair& a, const WordPair& b);
WordPair magnitude(const WordPair& a);

Scalar to_float(const WordPair& a);  // Rounds to the nearest.
WordPair from_float(Scalar x);       // Truncates.

// These are kVariable, kRead and kAssign.
WordPair declare(const WordPair& initial);
WordPair read(const WordPair& variable);
void assign(const WordPair& variable, const WordPair& value);

}  // namespace litefuse::ir
