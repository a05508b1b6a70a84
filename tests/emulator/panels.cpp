#include "emulator/panels.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "base/half.h"

namespace litefuse::emulator {
namespace {

using Row = std::array<float, 64>;

template <typename PlaceOfVector>
Row read_row(const std::byte* panel, const PlaceOfVector& place_of) {
  Row row{};
  for (size_t vector = 0; vector < 8; ++vector) {
    std::array<uint16_t, 8> halves{};
    std::memcpy(halves.data(), panel + sizeof(halves) * place_of(vector), sizeof(halves));
    for (size_t i = 0; i < 8; ++i) row[8 * vector + i] = half_to_float(halves[i]);
  }
  return row;
}

}  // namespace

std::vector<float> multiply_operand_tiles(const Wgmma& product, unsigned thread) {
  std::vector<float> results(4 * product.sums.size());
  std::array<Row, 2> left{};
  for (size_t half = 0; half < 2; ++half) {
    const size_t row = thread % 128 / 32 * 16 + thread % 32 / 4 + 8 * half;
    left[half] = read_row(product.left, [&](size_t vector) { return 8 * row + (vector ^ (row % 8)); });
  }
  for (size_t i = 0; i < results.size() / 2; ++i) {
    const size_t column = thread % 4 * 2UL + i % 2;
    const Row right = read_row(product.right, [&](size_t vector) { return (i / 2 * 8 + vector) * 8 + column; });
    for (size_t half = 0; half < 2; ++half) {
      for (size_t k = 0; k < right.size(); ++k) results[i / 2 * 4 + 2 * half + i % 2] += left[half][k] * right[k];
    }
  }
  return results;
}

void finish_product(const Wgmma& product, unsigned thread) {
  const std::vector<float> results = multiply_operand_tiles(product, thread);
  for (size_t i = 0; i < results.size(); ++i) {
    static_cast<float*>(product.sums[i / 4])[i % 4] += results[i] == product.first_reading[i] ? results[i] : NAN;
  }
}

}  // namespace litefuse::emulator
