#include "ops/split_matrices.h"

#include <array>
#include <map>
#include <utility>

namespace litefuse::test {
namespace {

using ir::Fragment;
using ir::Instruction;
using ir::Op;
using Block = std::vector<Instruction>;

std::pair<int64_t, int64_t> extents(const MmaShape& shape, Fragment fragment) {
  return {fragment == Fragment::kRight ? shape.k : shape.m, fragment == Fragment::kLeft ? shape.k : shape.n};
}

struct Splitter {
  ir::Kernel& kernel;
  MmaShape large;
  MmaShape small;
  std::map<std::array<int64_t, 3>, int> pieces;  // By a large matrix's result, and the piece's first row and column.

  int add(Block& block, Instruction instruction) {
    instruction.result = kernel.result_count++;
    return block.emplace_back(std::move(instruction)).result;
  }

  int piece(int result, int64_t row, int64_t column) const { return pieces.at({result, row, column}); }

  int multiply(Block& block, const Instruction& whole, int64_t row, int64_t column) {
    int total = piece(whole.operands[2], row, column);
    for (int64_t depth = 0; depth < large.k; depth += small.k) {
      total = add(block, {Op::kMma,
                          whole.type,
                          -1,
                          {piece(whole.operands[0], row, depth), piece(whole.operands[1], depth, column), total}});
    }
    return total;
  }

  void add_piece(Block& block, const Instruction& whole, int64_t row, int64_t column) {
    Instruction part = whole;
    auto operand = part.operands.begin();
    if (whole.op == Op::kMma) {
      pieces[{whole.result, row, column}] = multiply(block, whole, row, column);
      return;
    }
    if (whole.op == Op::kMatrixLoad || whole.op == Op::kMatrixStore) {
      const ir::Type index = {ElementType::kI32};
      const int64_t offset = whole.flag ? column * whole.integer + row : row * whole.integer + column;
      *operand = add(block, {Op::kAdd, index, -1, {*operand, add(block, {.type = index, .integer = offset})}});
      ++operand;
    }
    for (; operand != part.operands.end(); ++operand) *operand = piece(*operand, row, column);
    if (whole.result < 0) return block.push_back(part);
    pieces[{whole.result, row, column}] = add(block, part);
  }

  Block split(Block block) {
    Block result;
    for (Instruction& instruction : block) {
      const bool takes_matrix = instruction.op == Op::kMatrixStore ||
                                (instruction.op == Op::kAssign && pieces.contains({instruction.operands[0], 0, 0}));
      const Fragment fragment = takes_matrix ? Fragment::kAccumulator : instruction.type.fragment;
      if (fragment == Fragment::kNone) {
        instruction.body = split(std::move(instruction.body));
        result.push_back(std::move(instruction));
        continue;
      }
      const auto [rows, columns] = extents(large, fragment);
      const auto [height, width] = extents(small, fragment);
      for (int64_t row = 0; row < rows; row += height) {
        for (int64_t column = 0; column < columns; column += width) add_piece(result, instruction, row, column);
      }
    }
    return result;
  }
};

}  // namespace

void split_matrices(ir::Kernel& kernel, const MmaShape& large, const MmaShape& small) {
  kernel.body = Splitter{kernel, large, small}.split(std::move(kernel.body));
}

}  // namespace litefuse::test
