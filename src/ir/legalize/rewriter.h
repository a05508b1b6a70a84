#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <vector>

#include "ir/kernel.h"

namespace litefuse::ir {

class Rewriter;

// A result in the kernel that is being rewritten. Its operators append instructions.
struct Scalar {
  Rewriter* rewriter = nullptr;
  int id = -1;
};

// Walks a finished kernel in order, and lets a rule put other instructions in each one's place.
class Rewriter {
 public:
  explicit Rewriter(Kernel& kernel);

  // The rule gives true if it has replaced the instruction. Otherwise the instruction stays, as the rule left it.
  void run(const std::function<bool(Instruction&)>& rule);
  // Later instructions read `value` in place of that result.
  void replace(int result, Scalar value) { replacements_[result] = value.id; }

  Scalar operand(const Instruction& instruction, size_t i) { return {this, instruction.operands.at(i)}; }
  Type type(Scalar value) const { return results_[value.id].type; }
  std::optional<int32_t> known(Scalar value) const { return results_[value.id].constant; }

  Scalar integer(int32_t value);
  Scalar real(float value);
  // Folds int32 constants, whose overflow a driver's compiler may not wrap.
  Scalar apply(Op op, std::initializer_list<Scalar> operands);
  Scalar convert(Op cast, Scalar value, ElementType to);
  // Appends an instruction and gives it a new result.
  Scalar define(Instruction instruction);
  // Appends one that has no result.
  void append(Instruction instruction);
  void assign(Scalar variable, Scalar value);
  void loop(int64_t count, const std::function<void()>& body);

 private:
  struct Result {
    Type type;
    std::optional<int32_t> constant;  // Of an int32.
  };

  void rewrite(std::vector<Instruction>& block, const std::function<bool(Instruction&)>& rule);
  void note(const Instruction& instruction);

  Kernel& kernel_;
  std::vector<Instruction>* block_ = nullptr;
  std::vector<int> replacements_;
  std::vector<Result> results_;
};

inline Scalar apply(Op op, std::initializer_list<Scalar> operands) {
  return operands.begin()->rewriter->apply(op, operands);
}
inline Scalar operator+(Scalar a, Scalar b) { return apply(Op::kAdd, {a, b}); }
inline Scalar operator-(Scalar a, Scalar b) { return apply(Op::kSub, {a, b}); }
inline Scalar operator*(Scalar a, Scalar b) { return apply(Op::kMul, {a, b}); }
inline Scalar operator^(Scalar a, Scalar b) { return apply(Op::kXor, {a, b}); }
inline Scalar operator<(Scalar a, Scalar b) { return apply(Op::kLess, {a, b}); }
inline Scalar operator<<(Scalar a, Scalar bits) { return apply(Op::kShiftLeft, {a, bits}); }
inline Scalar operator>>(Scalar a, Scalar bits) { return apply(Op::kShiftRight, {a, bits}); }
inline Scalar operator<<(Scalar a, int bits) { return a << a.rewriter->integer(bits); }
inline Scalar operator>>(Scalar a, int bits) { return a >> a.rewriter->integer(bits); }
inline Scalar equal(Scalar a, Scalar b) { return apply(Op::kEqual, {a, b}); }
inline Scalar select(Scalar condition, Scalar a, Scalar b) { return apply(Op::kSelect, {condition, a, b}); }
inline Scalar cast(Scalar a, ElementType to) { return a.rewriter->convert(Op::kCast, a, to); }
inline Scalar bitcast(Scalar a, ElementType to) { return a.rewriter->convert(Op::kBitcast, a, to); }
inline Scalar low_bits(Scalar a, int count) {
  return apply(Op::kAnd, {a, a.rewriter->integer(static_cast<int32_t>((int64_t{1} << count) - 1))});
}

}  // namespace litefuse::ir
