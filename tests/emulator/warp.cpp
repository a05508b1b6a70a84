#include "emulator/warp.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/half.h"

// Every fragment is made of 8x8 blocks. Of each block, a lane holds the pair at row lane / 4 and columns
// 2 * (lane % 4) and the next. The left matrix lists its blocks down and then across, the right matrix is held
// transposed, and the sums are an upper and a lower block.
namespace litefuse::emulator {
namespace {

float add_products(float total, std::span<const float> row, std::span<const float> column, MmaSums sums) {
  float sum = 0;
  if (sums == MmaSums::kHalf) {
    for (size_t k = 0; k < row.size(); ++k) sum = half_to_float(float_to_half(sum + row[k] * column[k]));
    return total + sum;
  }
  for (size_t k = 0; k < row.size(); ++k) sum += row[k] * column[k];
  if (sums == MmaSums::kFloat) return total + sum;
  // A negative term comes out too high by the last place of the largest one.
  float largest = 0;
  bool has_negative = false;
  for (size_t k = 0; k < row.size(); ++k) {
    largest = std::max(largest, std::abs(row[k] * column[k]));
    has_negative |= row[k] * column[k] < 0;
  }
  return static_cast<float>(double{total} + sum + (has_negative ? std::ldexp(1.0, std::ilogb(largest)) * 0x1p-23 : 0));
}

}  // namespace

void shuffle_xor(const LaneWords& lanes) {
  std::array<unsigned, kWarpSize> values{};
  for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = lanes[lane][0];
  for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane][0] = values[(lane ^ lanes[lane][1]) % kWarpSize];
}

void load_matrices(const LaneWords& lanes, const std::array<const std::byte*, kWarpSize>& rows, int count,
                   bool transposed) {
  for (int matrix = 0; matrix < count; ++matrix) {
    std::array<std::array<uint16_t, 8>, 8> block{};
    for (int row = 0; row < 8; ++row) std::memcpy(block[row].data(), rows[8 * matrix + row], sizeof(block[row]));
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const int row = lane / 4;
      const int column = lane % 4 * 2;
      const unsigned low = transposed ? block[column][row] : block[row][column];
      const unsigned high = transposed ? block[column + 1][row] : block[row][column + 1];
      lanes[lane][matrix] = low | high << 16U;
    }
  }
}

void multiply_matrices(const LaneWords& lanes, int depth, MmaSums sums) {
  std::array<std::array<float, 16>, 16> left{};
  std::array<std::array<float, 16>, 8> right{};
  const auto unpack = [](unsigned word, float* pair) {
    pair[0] = half_to_float(static_cast<uint16_t>(word));
    pair[1] = half_to_float(static_cast<uint16_t>(word >> 16U));
  };
  const int steps = depth / 8;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const unsigned* left_words = lanes[lane] + 4;
    const unsigned* right_words = left_words + depth / 4;
    for (int step = 0; step < steps; ++step) {
      const int row = lane / 4;
      const int column = 8 * step + lane % 4 * 2;
      unpack(*left_words++, &left[row][column]);
      unpack(*left_words++, &left[row + 8][column]);
      unpack(*right_words++, &right[row][column]);
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int element = 0; element < 4; ++element) {
      const auto& row = left[lane / 4 + element / 2 * 8];
      const auto& column = right[lane % 4 * 2 + element % 2];
      const auto total = std::bit_cast<float>(lanes[lane][element]);
      lanes[lane][element] = std::bit_cast<unsigned>(add_products(total, std::span(row).first(depth), column, sums));
    }
  }
}

// Four bytes take the place of each pair.
void multiply_bytes(const LaneWords& lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int element = 0; element < 4; ++element) {
      for (int k = 0; k < 32; ++k) {
        const unsigned left = lanes[lane / 4 * 4 + k % 16 / 4][4 + k / 16 * 2 + element / 2];
        const unsigned right = lanes[(lane % 4 * 2 + element % 2) * 4 + k % 16 / 4][8 + k / 16];
        lanes[lane][element] += static_cast<uint8_t>(left >> k % 4 * 8) * static_cast<int8_t>(right >> k % 4 * 8);
      }
    }
  }
}

void multiply_rows(const LaneWords& lanes) {
  const auto element = [&](int matrix, int i) { return std::bit_cast<float>(lanes[i / 2][2 * matrix + i % 2]); };
  for (int i = 0; i < 64; ++i) {
    float sum = element(0, i);
    for (int k = 0; k < 8; ++k) sum += element(1, i / 8 * 8 + k) * element(2, k * 8 + i % 8);
    lanes[i / 2][i % 2] = std::bit_cast<unsigned>(sum);
  }
}

bool lanes_agree(const LaneWords& lanes) {
  return std::ranges::all_of(lanes, [&](const unsigned* words) { return std::equal(words, words + 4, lanes[0]); });
}

}  // namespace litefuse::emulator
