#pragma once

#include "kernels/access/source.h"
#include "target/target.h"

// Exact division of floats. Where a device's own cannot be trusted, it is done on the integer significands.
namespace litefuse::kernels {

// Correctly rounded, if the operands and the result are normal numbers.
Value divide(const Value& x, const Value& y, const Arithmetic& arithmetic);
// The floor of the true quotient, so that of 1 and 0.1f is 9. From 2^25 on, the quotient is rounded to a float
// first, which may change it by one ulp.
Value floor_divide(const Value& x, const Value& y, const Arithmetic& arithmetic);
// As C's fmod, and then with the sign of y.
Value floor_mod(const Value& x, const Value& y);

}  // namespace litefuse::kernels
