#pragma once

#include <span>
#include <utility>

#include "kernels/gemm/operand_tile.h"

// A float as the sum of two TF32 numbers, of 11 significant bits each. Three products on tensor cores (high by high,
// and each high by the other's low) then have float's accuracy. Low parts are scaled up, so that they do not
// underflow before the high ones do. Tensor cores ignore the 13 lowest bits of an operand.
namespace litefuse::kernels {

// The high part and the scaled low part. The first takes the fewest instructions; the second centres the low part
// on zero. One operand must have the second, or the product of the low parts, which is dropped, would be a bias.
std::pair<Value, Value> split_tf32_truncating(const Value& x);
std::pair<Value, Value> split_tf32_rounding(const Value& x);
// As the second, for constants: `values` become the high parts.
void split_tf32_rounding(std::span<float> values, std::span<float> lows);

// As the second, for a tile on its way to shared memory. The tile of low parts lies so many elements behind.
void split_tf32_tile(std::vector<TileWrite>& writes, int64_t distance);

// The whole sum, from that of the high parts' products and that of the products with a low part.
Value join_tf32(const Value& high, const Value& corrections);

}  // namespace litefuse::kernels
