#include "print/c_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "base/error.h"

namespace litefuse::print {
namespace {

using ir::Instruction;
using ir::Op;

constexpr auto kCommonSpellings = std::to_array<Spelling>({
    {Op::kAdd, "{0} + {1}"},
    {Op::kSub, "{0} - {1}"},
    {Op::kMul, "{0} * {1}"},
    {Op::kDiv, "{0} / {1}"},
    // fmin and fmax would drop a NaN.
    {Op::kMin, "({1} < {0}) | ({1} != {1}) ? {1} : {0}", "min({0}, {1})"},
    {Op::kMax, "({0} < {1}) | ({1} != {1}) ? {1} : {0}", "max({0}, {1})"},
    {Op::kNeg, "-({0})"},
    {Op::kXor, "{0} ^ {1}"},
    {Op::kShiftLeft, "{0} << {1}"},
    {Op::kShiftRight, "{0} >> {1}"},
    {Op::kIndexDiv, "(int)((unsigned){0} / (unsigned){1})"},
    {Op::kIndexMod, "(int)((unsigned){0} % (unsigned){1})"},
    {Op::kLess, "{0} < {1}"},
    {Op::kLessEqual, "{0} <= {1}"},
    {Op::kEqual, "{0} == {1}"},
    // Without short circuits, which would become branches.
    {Op::kAnd, "{0} & {1}"},
    {Op::kOr, "{0} | {1}"},
    {Op::kNot, "!{0}"},
    {Op::kSelect, "{0} ? {1} : {2}"},
    {Op::kRead, "{0}"},
});

const Spelling* find_spelling(std::span<const Spelling> spellings, Op op) {
  const auto found = std::find_if(spellings.begin(), spellings.end(), [&](const Spelling& s) { return s.op == op; });
  return found == spellings.end() ? nullptr : &*found;
}

// An instruction without a result is kept for its side effect.
bool has_no_result(const Instruction& instruction) { return instruction.result < 0; }

bool can_overflow(Op op) {
  return op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kNeg || op == Op::kShiftLeft;
}

}  // namespace

CPrinter::CPrinter(const ir::Kernel& kernel, const Vocabulary& vocabulary)
    : kernel_(kernel),
      vocabulary_(vocabulary),
      definitions_(kernel.result_count),
      from_data_(kernel.result_count),
      used_results_(kernel.result_count),
      used_arrays_(kernel.arrays.size()) {
  survey(kernel.body);
}

void CPrinter::survey(const std::vector<Instruction>& block) {
  for (const Instruction& instruction : block) {
    if (instruction.result >= 0) {
      definitions_[instruction.result] = &instruction;
      from_data_[instruction.result] = instruction.op == Op::kLoad || instruction.op == Op::kRead ||
                                       is_float(instruction.type.element) ||
                                       std::any_of(instruction.operands.begin(), instruction.operands.end(),
                                                   [&](int operand) { return from_data_[operand]; });
    }
    survey(instruction.body);
  }
}

std::string CPrinter::print() {
  print_backwards(kernel_.body, 1);
  std::string statements;
  for (size_t line = reversed_lines_.size(); line-- > 0;) statements += reversed_lines_[line];
  std::sort(helpers_.begin(), helpers_.end());
  std::string helpers;
  for (const std::string& helper : helpers_) helpers += helper + "\n";
  return frame(helpers, statements);
}

// Going backwards, every use of a result is seen before its definition. That leaves out the sums that became
// immediates and the conversions that a store bypassed.
void CPrinter::print_backwards(const std::vector<Instruction>& block, size_t depth) {
  const auto add_line = [&](const std::string& text) {
    if (!text.empty()) reversed_lines_.push_back(std::string(2 * depth, ' ') + text + "\n");
  };
  for (size_t position = block.size(); position-- > 0;) {
    const Instruction& instruction = block[position];
    if (instruction.op == Op::kIf || instruction.op == Op::kLoop) {
      add_line("}");
      print_backwards(instruction.body, depth + 1);
    }
    if (instruction.op == Op::kIf) {
      add_line(fmt::format("if ({}) {{", value(instruction.operands[0])));
    } else if (instruction.op == Op::kLoop) {
      add_line(loop_head(instruction));
      add_line(instruction.flag ? "#pragma unroll" : "#pragma unroll 1");
    } else if (has_no_result(instruction) || used_results_[instruction.result]) {
      add_line(simple_statement(instruction));
    }
  }
}

std::string CPrinter::loop_head(const Instruction& loop) const {
  return fmt::format("for (int {0} = 0; {0} < {1}; ++{0}) {{", result_name(loop), loop.integer);
}

std::string CPrinter::simple_statement(const Instruction& instruction) {
  const std::vector<int>& operands = instruction.operands;
  if (instruction.op == Op::kVariable) {
    return fmt::format("{} {} = {};", type_name(instruction.type), result_name(instruction), value(operands[0]));
  }
  if (instruction.op == Op::kAssign) return fmt::format("{} = {};", value(operands[0]), value(operands[1]));
  const auto is_half = [](const Instruction& made) {
    return made.type == ir::Type{ElementType::kF16} && made.op != Op::kLoad;
  };
  if (is_half(instruction) || (instruction.op == Op::kCast && is_half(definition(operands[0])))) {
    if (const std::string text = half_expression(instruction); !text.empty()) return define(instruction, text);
  }
  if (instruction.op == Op::kCast) return define(instruction, cast(instruction));

  if (const std::string text = target_expression(instruction); !text.empty()) return define(instruction, text);
  const Spelling* spelling = find_spelling(vocabulary_.spellings, instruction.op);
  if (spelling == nullptr) spelling = find_spelling(kCommonSpellings, instruction.op);
  if (spelling == nullptr) return statement(instruction);
  const std::string text = spell(*spelling, instruction);
  return has_no_result(instruction) ? text : define(instruction, text);
}

std::string CPrinter::spell(const Spelling& spelling, const Instruction& instruction) {
  const ElementType element = instruction.type.element;
  // Only data can wrap. Arithmetic on indices stays signed, so that compilers may widen and regroup it.
  const bool wraps = !is_float(element) && can_overflow(instruction.op) && from_data_[instruction.result];
  const std::string_view unsigned_type = element == ElementType::kI64 ? vocabulary_.uint64 : "unsigned";

  std::array<std::string, 3> operands;
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    const std::string operand = value(instruction.operands[i]);
    operands.at(i) = wraps ? fmt::format("({}){}", unsigned_type, operand) : operand;
  }
  if (!spelling.helper.empty()) use_helper(spelling.helper);
  const bool for_integers = !is_float(element) && !spelling.integer_pattern.empty();
  const std::string text = fmt::format(fmt::runtime(for_integers ? spelling.integer_pattern : spelling.pattern),
                                       operands[0], operands[1], operands[2]);
  return wraps ? fmt::format("({})({})", scalar_type(element), text) : text;
}

std::string CPrinter::cast(const Instruction& instruction) {
  const std::string operand = value(instruction.operands[0]);
  switch (instruction.type.element) {
    case ElementType::kBool: return operand + " != 0";
    case ElementType::kI16: return "(short)(int)" + operand;
    case ElementType::kI8: return "(signed char)(int)" + operand;
    case ElementType::kU8: return "(unsigned char)(int)" + operand;
    default: return fmt::format("({}){}", scalar_type(instruction.type.element), operand);
  }
}

std::string CPrinter::literal(const Instruction& constant) const {
  const ElementType element = constant.type.element;
  if (element == ElementType::kBool) return constant.integer != 0 ? "true" : "false";
  if (element == ElementType::kI64) {
    return fmt::format("({}){:#x}UL", vocabulary_.int64, static_cast<uint64_t>(constant.integer));
  }
  if (!is_float(element)) {
    // C reads -2147483648 as the negation of a 64-bit number.
    if (constant.integer == std::numeric_limits<int32_t>::min()) return "(-2147483647 - 1)";
    return std::to_string(constant.integer);
  }
  if (constant.real != 0 && !std::isnormal(constant.real)) {
    return fmt::format("{}({:#x}U)", vocabulary_.float_from_bits, std::bit_cast<uint32_t>(constant.real));
  }
  // The shortest decimal that reads back as the same float.
  const std::string digits = fmt::format("{}", constant.real);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

SplitIndex CPrinter::split_index(int result) const {
  const Instruction& index = definition(result);
  if (index.op == Op::kConstant) return {-1, index.integer};
  if (index.op != Op::kAdd || definition(index.operands[1]).op != Op::kConstant) return {result, 0};
  SplitIndex split = split_index(index.operands[0]);
  split.constant += definition(index.operands[1]).integer;
  return split;
}

std::string CPrinter::value(int result) {
  const Instruction& instruction = definition(result);
  if (instruction.op == Op::kConstant) return literal(instruction);
  used_results_[result] = true;
  return result_name(instruction);
}

std::string CPrinter::array_name(int array) {
  used_arrays_[array] = true;
  return fmt::format("a{}", array);
}

void CPrinter::use_helper(std::string_view text) {
  if (std::find(helpers_.begin(), helpers_.end(), text) == helpers_.end()) helpers_.emplace_back(text);
}

std::string CPrinter::result_name(const Instruction& instruction) { return fmt::format("v{}", instruction.result); }

std::string CPrinter::scalar_type(ElementType element) const {
  if (element == ElementType::kF16) return std::string(vocabulary_.half);
  if (is_float(element)) return "float";
  if (element == ElementType::kI64) return std::string(vocabulary_.int64);
  return element == ElementType::kBool ? "bool" : "int";
}

std::string CPrinter::fragment_type(const ir::Type& /*type*/) const {
  internal_error("the language has no matrix fragments");
}

std::string CPrinter::type_name(const ir::Type& type) const {
  return type.fragment == ir::Fragment::kNone ? scalar_type(type.element) : fragment_type(type);
}

std::string CPrinter::define(const Instruction& instruction, std::string_view expression) const {
  // Metal's matrix functions may take their operands by reference.
  const std::string_view qualifier = instruction.type.fragment == ir::Fragment::kNone ? "const " : "";
  return fmt::format("{}{} {} = {};", qualifier, type_name(instruction.type), result_name(instruction), expression);
}

}  // namespace litefuse::print
