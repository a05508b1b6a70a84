#include "emulator/wgmma.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/half.h"

namespace litefuse::emulator {
namespace {

constexpr int kRows = 16;

int element_bytes(const ir::WgmmaForm& form) { return std::array{2, 4, 1}.at(static_cast<size_t>(form.input)); }
int step_k(const ir::WgmmaForm& form) { return ir::kWgmmaStepBytes / element_bytes(form); }

float decode(const ir::WgmmaForm& form, const void* element, bool is_left = true) {
  if (form.input == ir::WgmmaInput::kInt8)
    return is_left ? static_cast<float>(*static_cast<const uint8_t*>(element))
                   : static_cast<float>(*static_cast<const int8_t*>(element));
  uint32_t bits = 0;
  std::memcpy(&bits, element, element_bytes(form));
  return form.input == ir::WgmmaInput::kTf32 ? std::bit_cast<float>(bits & 0xFFFFE000U) : half_to_float(bits);
}

int swizzled(int row, int byte) { return row * 128 + (byte / 16 ^ row % 8) * 16 + byte % 16; }

int right_offset(const ir::WgmmaForm& form, int column, int k) {
  const int byte = k * element_bytes(form);
  switch (form.right) {
    case ir::RightLayout::kSwizzled: return swizzled(column, byte);
    case ir::RightLayout::kTransposed: return swizzled(k, column * element_bytes(form));
    default: return (column / 8 * 8 + byte / 16) * 128 + column % 8 * 16 + byte % 16;
  }
}

// Tensor cores add a step's products exactly, or nearly so, and truncate the sum.
float truncate(double sum) {
  const auto nearest = static_cast<float>(sum);
  return std::isfinite(nearest) && std::abs(nearest) > std::abs(sum) ? std::nextafter(nearest, 0.0F) : nearest;
}

}  // namespace

Wgmma::Wgmma(const ir::WgmmaForm& form, int fragments, const std::array<void* const*, kWarpSize>& operands,
             std::span<const std::byte> left, std::span<const std::byte> right)
    : form_(form),
      fragments_(fragments),
      left_(size_t{kRows} * form.steps * step_k(form)),
      tiles_{left, right},
      tiles_at_start_{std::vector(left.begin(), left.end()), std::vector(right.begin(), right.end())} {
  const int k = form.steps * step_k(form);
  if (form.left_in_registers) read_left_fragments(operands);
  for (int i = 0; !form.left_in_registers && i < kRows * k; ++i)
    left_[i] = decode(form, &left[swizzled(i / k, i % k * element_bytes(form))]);
  const int first = 1 + (form.left_in_registers ? form.steps : 1);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < fragments; ++i) accumulators_[lane].push_back(static_cast<float*>(operands[lane][first + i]));
  }
}

// A lane's four words are those of the upper and the lower rows, in the first half of the step and then in the second.
void Wgmma::read_left_fragments(const std::array<void* const*, kWarpSize>& operands) {
  const int in_word = 4 / element_bytes(form_);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int step = 0; step < form_.steps; ++step) {
      for (int i = 0; i < 4 * in_word; ++i) {
        const int word = i / in_word;
        const int k = step * step_k(form_) + (word / 2 * 4 + lane % 4) * in_word + i % in_word;
        left_[(lane / 4 + word % 2 * 8) * form_.steps * step_k(form_) + k] =
            decode(form_, static_cast<const std::byte*>(operands[lane][1 + step]) + i * element_bytes(form_));
      }
    }
  }
}

int64_t Wgmma::right_bytes(const ir::WgmmaForm& form, int fragments) {
  return ir::kSwizzleBytes * (form.right == ir::RightLayout::kTransposed ? form.steps * step_k(form) : 8 * fragments);
}

void Wgmma::finish() const {
  const bool changed =
      !std::ranges::equal(tiles_[0], tiles_at_start_[0]) || !std::ranges::equal(tiles_[1], tiles_at_start_[1]);
  const int k = form_.steps * step_k(form_);
  std::vector<float> right(k);
  for (int column = 0; column < 8 * fragments_; ++column) {
    for (int i = 0; i < k; ++i) right[i] = decode(form_, &tiles_[1][right_offset(form_, column, i)], false);
    for (int row = 0; row < kRows; ++row) {
      float& total = accumulators_[row % 8 * 4 + column % 8 / 2][column / 8][row / 8 * 2 + column % 2];
      if (form_.overwrites) total = 0;
      if (form_.input == ir::WgmmaInput::kInt8) {
        const auto sum = static_cast<int32_t>(std::inner_product(right.begin(), right.end(), &left_[row * k], 0.0));
        total = std::bit_cast<float>(changed ? INT32_MAX : std::bit_cast<int32_t>(total) + sum);
        continue;
      }
      for (int first = 0; first < k; first += step_k(form_)) {
        double sum = total;
        for (int i = first; i < first + step_k(form_); ++i) sum += double{left_[row * k + i]} * right[i];
        total = changed ? NAN : truncate(sum);
      }
    }
  }
}

}  // namespace litefuse::emulator
