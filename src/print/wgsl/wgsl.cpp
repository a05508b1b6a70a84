// The WebGPU Shading Language. The passes of ir/legalize leave it only words of memory and 32-bit scalars.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ir/legalize/legalize.h"
#include "print/dialects.h"
#include "print/wgsl/helpers.h"

namespace litefuse::print {
namespace {

using enum ElementType;
using ir::Instruction;
using ir::Op;

constexpr int64_t kWorkgroupsInRow = 65535;

// By the type of the last operand. {0}, {1} and {2} stand for the operands, and {n} for the instruction's `integer`.
struct Row {
  Op op;
  std::string_view pattern;
  std::string_view for_integers;  // Where those differ.
  std::string_view for_bools;
};

constexpr auto kRows = std::to_array<Row>({
    {Op::kThreadId, "i32(thread)"},
    {Op::kWorkgroupId, "i32(workgroup_number)"},
    {Op::kAdd, "{0} + {1}"},
    {Op::kSub, "{0} - {1}"},
    {Op::kMul, "{0} * {1}"},
    {Op::kDiv, "{0} / {1}"},
    {Op::kMin, "min({0}, {1})"},
    {Op::kMax, "max({0}, {1})"},
    {Op::kNeg, "-{0}"},
    {Op::kAbs, "abs({0})"},
    {Op::kXor, "{0} ^ {1}", "", "{0} != {1}"},
    {Op::kShiftLeft, "{0} << u32({1})"},
    {Op::kShiftRight, "{0} >> u32({1})"},
    {Op::kIndexDiv, "i32(u32({0}) / u32({1}))"},
    {Op::kIndexMod, "i32(u32({0}) % u32({1}))"},
    {Op::kFma, "fma({0}, {1}, {2})"},
    {Op::kSqrt, "sqrt({0})"},
    {Op::kRsqrt, "inverseSqrt({0})"},
    {Op::kExp, "precise_exp({0})"},
    {Op::kLog, "precise_log({0})"},
    {Op::kSin, "precise_sin({0})"},
    {Op::kCos, "precise_cos({0})"},
    {Op::kTanh, "precise_tanh({0})"},
    {Op::kErf, "precise_erf({0})"},
    {Op::kPow, "precise_pow({0}, {1})"},
    {Op::kFloor, "floor({0})"},
    {Op::kCeil, "ceil({0})"},
    {Op::kRound, "round({0})"},
    {Op::kFastExp2, "exp2({0})"},
    {Op::kFastReciprocal, "1f / {0}"},
    {Op::kLess, "{0} < {1}"},
    {Op::kLessEqual, "{0} <= {1}"},
    {Op::kEqual, "{0} == {1}"},
    {Op::kAnd, "{0} & {1}"},
    {Op::kOr, "{0} | {1}"},
    {Op::kNot, "!{0}"},
    {Op::kSelect, "select({2}, {1}, {0})"},
    {Op::kBitcast, "bitcast<i32>({0})", "bitcast<f32>({0})"},
    {Op::kRead, "{0}"},
    {Op::kAssign, "{0} = {1}"},
    {Op::kBarrier, "workgroupBarrier()"},
    {Op::kShuffleXor, "subgroupShuffleXor({0}, {n}u)", "", "subgroupShuffleXor(u32({0}), {n}u) != 0u"},
    {Op::kPackFp16, "i32(pack2x16float(vec2({0}, {1})))"},
    {Op::kUnpackFp16, "unpack2x16float(u32({0}))[{n}]"},
    {Op::kOpaque, "opaque({0})", "at_run_time({0})", "{0}"},
    {Op::kBroadcast, "broadcast_from_first({0}, thread)"},
});

std::string literal(const Instruction& constant) {
  const ElementType element = constant.type.element;
  if (element == kBool) return constant.integer != 0 ? "true" : "false";
  if (!is_float(element)) return fmt::format(fmt::runtime(constant.integer < 0 ? "i32({})" : "{}i"), constant.integer);
  const float real = constant.real;
  // The shortest decimal of the largest float lies above it, and so is refused.
  const bool has_decimal =
      std::bit_cast<uint32_t>(real) == 0 || (std::isnormal(real) && std::abs(real) < std::numeric_limits<float>::max());
  const std::string text = has_decimal ? fmt::format(fmt::runtime(real < 0 ? "({}f)" : "{}f"), real)
                                       : fmt::format("from_bits({:#x}u)", std::bit_cast<uint32_t>(real));
  return element == kF16 ? fmt::format("f16(opaque({}))", text) : text;
}

class WgslPrinter {
 public:
  WgslPrinter(const ir::Kernel& kernel, const Target& target)
      : kernel_(kernel), target_(target), definitions_(kernel.result_count), memories_(kernel.arrays.size()) {
    survey(kernel.body);
  }

  std::string print() {
    print_block(kernel_.body, 1);
    std::string text = uses_f16_ ? "enable f16;\n" : "";
    // The verifier has shown that whole subgroups shuffle.
    if (shuffles_) text += "enable subgroups; diagnostic(off, subgroup_uniformity);\n";
    for (size_t array = 0; array < memories_.size(); ++array) text += declaration(array);
    // The grid has one layer, which no compiler can know.
    text += fmt::format(
        "var<private> hidden_zero: u32;\n{}@compute @workgroup_size({})\n"
        "fn {}(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) place: vec3u) {{\n"
        "  hidden_zero = place.z;\n",
        wgsl::helpers_for(statements_), kernel_.threads, kernel_.name);
    if (kernel_.workgroups <= kWorkgroupsInRow)
      return text + "  let workgroup_number = place.x;\n" + statements_ + "}\n";
    return text + fmt::format(
                      "  let workgroup_number = place.y * {}u + place.x;\n"
                      "  if (workgroup_number >= {}u) {{ return; }}\n{}}}\n",
                      kWorkgroupsInRow, kernel_.workgroups, statements_);
  }

 private:
  struct Memory {
    int64_t unit_words = 1;
    bool is_atomic = false;
    // A store to one lane of a vector may rewrite the others, so a unit that is stored in parts is an array.
    bool is_stored_in_parts = false;
  };

  void survey(const std::vector<Instruction>& block) {
    for (const Instruction& instruction : block) {
      survey(instruction.body);
      if (instruction.result >= 0) definitions_[instruction.result] = &instruction;
      uses_f16_ |= instruction.type.element == kF16;
      shuffles_ |= instruction.op == Op::kShuffleXor;
      if (instruction.array < 0) continue;
      Memory& memory = memories_[instruction.array];
      memory.unit_words = instruction.integer;
      memory.is_atomic |= instruction.op == Op::kStoreBits;
      memory.is_stored_in_parts |= memory.is_atomic || (instruction.op == Op::kStoreWords &&
                                                        std::ssize(instruction.operands) - 2 < instruction.integer);
    }
  }

  std::string declaration(size_t array) const {
    const Memory& memory = memories_[array];
    std::string unit = memory.is_atomic ? "atomic<i32>" : "i32";
    if (memory.unit_words > 1) {
      unit = memory.is_stored_in_parts ? fmt::format("array<{}, {}>", unit, memory.unit_words)
                                       : fmt::format("vec{}i", memory.unit_words);
    }
    const int parameter = kernel_.arrays[array].parameter;
    if (parameter == ir::kSharedMemory) {
      return fmt::format("var<workgroup> a{}: array<{}, {}>;\n", array, unit,
                         ceil_div(kernel_.shared_bytes, 4 * memory.unit_words));
    }
    return fmt::format("@group(0) @binding({}) var<storage, {}> a{}: array<{}>;\n", parameter,
                       kernel_.parameters[parameter].written ? "read_write" : "read", array, unit);
  }

  std::string value(int result) const {
    const Instruction& made = *definitions_[result];
    return made.op == Op::kConstant ? literal(made) : fmt::format("v{}", result);
  }

  void print_block(const std::vector<Instruction>& block, size_t depth) {
    const auto line = [&](const std::string& text) { statements_.append(2 * depth, ' ').append(text).push_back('\n'); };
    for (const Instruction& instruction : block) {
      const std::vector<int>& operands = instruction.operands;
      switch (instruction.op) {
        case Op::kIf:
        case Op::kLoop:
          line(instruction.op == Op::kIf ? fmt::format("if ({}) {{", value(operands[0]))
                                         : fmt::format("for (var v{0} = 0i; v{0} < {1}i; v{0}++) {{",
                                                       instruction.result, instruction.integer));
          print_block(instruction.body, depth + 1);
          line("}");
          break;
        case Op::kVariable: line(fmt::format("var v{} = {};", instruction.result, value(operands[0]))); break;
        case Op::kStoreWords:
        case Op::kStoreBits: line(store(instruction)); break;
        // Constants stand where they are used, copies are immediate, and the compute pass orders the kernels.
        case Op::kConstant:
        case Op::kKeep:
        case Op::kAwaitCopies:
        case Op::kReleaseDependents:
        case Op::kAwaitInputs: break;
        default:
          line(instruction.result < 0 ? expression(instruction) + ";"
                                      : fmt::format("let v{} = {};", instruction.result, expression(instruction)));
      }
    }
  }

  std::string expression(const Instruction& instruction) const {
    const std::vector<int>& operands = instruction.operands;
    if (instruction.op == Op::kLoadWords) return load(instruction);
    const ir::Type from = operands.empty() ? ir::Type{} : definitions_[operands.back()]->type;
    std::array<std::string, 3> texts;
    for (size_t i = 0; i < operands.size(); ++i) texts.at(i) = value(operands[i]);
    return fmt::format(fmt::runtime(pattern(instruction, from)), texts[0], texts[1], texts[2],
                       fmt::arg("n", instruction.integer));
  }

  std::string_view pattern(const Instruction& instruction, const ir::Type& from) const {
    const Op op = instruction.op;
    if (op == Op::kExtract) return from.lanes == 1 ? "{0}" : "{0}[{n}]";
    if (op == Op::kCast) return cast_pattern(from.element, instruction.type.element);
    if (op == Op::kOpaque && from.element == kF16) return "{0}";  // Its literal is opaque already.
    // A CPU divides exactly.
    if (op == Op::kDiv && from.element == kF32 && !target_.is_cpu) return "precise_quotient({0}, {1})";
    const auto row = std::ranges::find(kRows, op, &Row::op);  // NOLINT(readability-qualified-auto): MSVC's is a class.
    ensure(row != kRows.end() && from.element != kI64, "WGSL has no spelling for an operation");
    const std::string_view own = from.element == kBool    ? row->for_bools
                                 : is_float(from.element) ? ""
                                                          : row->for_integers;
    return own.empty() ? row->pattern : own;
  }

  static std::string_view cast_pattern(ElementType from, ElementType to) {
    switch (to) {
      case kF32: return "f32({0})";
      case kF16: return "f16({0})";
      case kI32: return "i32({0})";
      case kI16: return "(i32({0}) << 16u) >> 16u";
      case kI8: return "(i32({0}) << 24u) >> 24u";
      case kU8: return "i32({0}) & 255i";
      case kBool: return is_float(from) ? "(bitcast<u32>(f32({0})) << 1u) != 0u" : "bool({0})";
      default: internal_error("a 64-bit integer was not legalized");
    }
  }

  std::string unit_of(const Instruction& access) const {
    return fmt::format("a{}[{}]", access.array, value(access.operands[0]));
  }

  std::string word_of(const Instruction& access, int64_t step) const {
    if (access.integer == 1) return unit_of(access);
    const Instruction& first = *definitions_[access.operands[1]];
    if (first.op == Op::kConstant) return fmt::format("{}[{}]", unit_of(access), first.integer + step);
    return fmt::format("{}[v{}{}]", unit_of(access), first.result, step == 0 ? "" : fmt::format(" + {}", step));
  }

  static std::string vector_of(const std::vector<std::string>& words) {
    return words.size() == 1 ? words[0] : fmt::format("vec{}({})", words.size(), fmt::join(words, ", "));
  }

  std::string load(const Instruction& access) const {
    const Memory& memory = memories_[access.array];
    if (access.type.lanes == memory.unit_words && !memory.is_stored_in_parts) return unit_of(access);
    std::vector<std::string> words(access.type.lanes);
    for (int i = 0; i < access.type.lanes; ++i)
      words[i] = memory.is_atomic ? fmt::format("atomicLoad(&{})", word_of(access, i)) : word_of(access, i);
    return vector_of(words);
  }

  std::string store(const Instruction& access) const {
    const Memory& memory = memories_[access.array];
    std::vector<std::string> words;
    for (const int word : std::span(access.operands).subspan(2)) words.push_back(value(word));
    if (access.op == Op::kStoreBits)
      return fmt::format("atomicAnd(&{0}, ~{1}); atomicOr(&{0}, {2});", word_of(access, 0), words[0], words[1]);
    if (!memory.is_stored_in_parts) return fmt::format("{} = {};", unit_of(access), vector_of(words));
    for (int i = 0; i < std::ssize(words); ++i) {
      words[i] = fmt::format(fmt::runtime(memory.is_atomic ? "atomicStore(&{}, {});" : "{} = {};"), word_of(access, i),
                             words[i]);
    }
    return fmt::format("{}", fmt::join(words, " "));
  }

  const ir::Kernel& kernel_;
  const Target& target_;
  std::vector<const Instruction*> definitions_;
  std::vector<Memory> memories_;  // For each array.
  bool uses_f16_ = false;
  bool shuffles_ = false;
  std::string statements_;
};

}  // namespace

std::string print_wgsl(ir::Kernel kernel, const Target& target) {
  ir::broadcast_conditions(kernel);
  ir::separate_roundings(kernel);
  ir::access_words(kernel);
  return WgslPrinter(kernel, target).print();
}

}  // namespace litefuse::print
