#include <utility>

#include "base/error.h"
#include "ir/legalize/legalize.h"
#include "ir/legalize/word_pair.h"

namespace litefuse::ir {
namespace {

using enum ElementType;

class Splitter {
 public:
  explicit Splitter(Kernel& kernel) : kernel_(kernel), r_(kernel), pairs_(kernel.result_count) {}

  void run() {
    r_.run([this](Instruction& instruction) { return split(instruction); });
    for (Array& array : kernel_.arrays) {
      if (array.element == kI64) array.element = kI32;
    }
  }

 private:
  const WordPair& pair(const Instruction& instruction, size_t i) const { return pairs_[instruction.operands.at(i)]; }

  bool split(Instruction& instruction) {
    if (instruction.array >= 0) {
      if (kernel_.arrays[instruction.array].element == kI64) address_words(instruction);
      return false;
    }
    if (instruction.result >= 0 && instruction.type.element == kI64) {
      pairs_[instruction.result] = wide_result(instruction);
      return true;
    }
    if (instruction.operands.empty() || r_.type(r_.operand(instruction, 0)).element != kI64) return false;
    if (instruction.op == Op::kAssign) {
      assign(pair(instruction, 0), pair(instruction, 1));
    } else {
      r_.replace(instruction.result, narrow_result(instruction));
    }
    return true;
  }

  void address_words(Instruction& access) {
    const bool copies = access.op == Op::kCopy || access.op == Op::kBulkCopy;
    for (size_t i = 0; i < (copies ? 2 : 1); ++i) access.operands[i] = (r_.operand(access, i) * r_.integer(2)).id;
    if (copies) access.integer *= 2;
    if (access.op == Op::kLoad) access.type = {kI32, static_cast<uint8_t>(2 * access.type.lanes)};
    if (access.op != Op::kStore) return;
    std::vector<int> words = {access.operands[0]};
    for (size_t i = 1; i < access.operands.size(); ++i)
      words.insert(words.end(), {pair(access, i).low.id, pair(access, i).high.id});
    access.operands = std::move(words);
  }

  Scalar word_op(Op op, int operand, int64_t integer) {
    return r_.define({.op = op, .type = {kI32}, .operands = {operand}, .integer = integer});
  }

  WordPair wide_result(const Instruction& instruction) {
    const int64_t integer = instruction.integer;
    switch (instruction.op) {
      case Op::kConstant:
        return {r_.integer(static_cast<int32_t>(integer)), r_.integer(static_cast<int32_t>(integer >> 32)),
                std::in_range<int32_t>(integer)};
      case Op::kExtract:
        return {word_op(Op::kExtract, instruction.operands[0], 2 * integer),
                word_op(Op::kExtract, instruction.operands[0], 2 * integer + 1)};
      case Op::kCast: {
        const Scalar value = r_.operand(instruction, 0);
        return is_float(r_.type(value).element) ? from_float(cast(value, kF32)) : widen(cast(value, kI32));
      }
      case Op::kSelect: return select(r_.operand(instruction, 0), pair(instruction, 1), pair(instruction, 2));
      default: return arithmetic(instruction, pair(instruction, 0), pair(instruction, instruction.operands.size() - 1));
    }
  }

  WordPair arithmetic(const Instruction& instruction, const WordPair& a, const WordPair& b) {
    switch (instruction.op) {
      case Op::kAdd: return a + b;
      case Op::kSub: return a - b;
      case Op::kMul: return a * b;
      case Op::kDiv: return a / b;
      case Op::kMin: return select(a < b, a, b);
      case Op::kMax: return select(a < b, b, a);
      case Op::kNeg: return -a;
      case Op::kAbs: return magnitude(a);
      case Op::kXor: return {a.low ^ b.low, a.high ^ b.high};
      case Op::kShiftLeft: return a << b.low;
      case Op::kShiftRight: return a >> b.low;
      case Op::kVariable: return declare(a);
      case Op::kRead: return read(a);
      case Op::kShuffleXor:
        return {word_op(Op::kShuffleXor, a.low.id, instruction.integer),
                word_op(Op::kShuffleXor, a.high.id, instruction.integer)};
      default: internal_error("an op on int64 has no form for word pairs");
    }
  }

  Scalar narrow_result(const Instruction& instruction) {
    const WordPair& a = pair(instruction, 0);
    const ElementType to = instruction.type.element;
    switch (instruction.op) {
      case Op::kLess: return a < pair(instruction, 1);
      case Op::kLessEqual: return apply(Op::kNot, {pair(instruction, 1) < a});
      case Op::kEqual: return equal(a, pair(instruction, 1));
      case Op::kCast:
        if (to == kBool) return apply(Op::kNot, {equal(a, widen(r_.integer(0)))});
        return cast(is_float(to) ? to_float(a) : a.low, to);
      default: internal_error("an op on int64 has no form for word pairs");
    }
  }

  Kernel& kernel_;
  Rewriter r_;
  std::vector<WordPair> pairs_;  // For each int64 result of the original kernel.
};

}  // namespace

void split_int64(Kernel& kernel) { Splitter(kernel).run(); }

}  // namespace litefuse::ir
