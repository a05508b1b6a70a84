// CUDA C++ for NVRTC, with no header. Loaded data stays packed in 32-bit words until an element is asked for.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "base/error.h"
#include "base/half.h"
#include "print/c_printer.h"
#include "print/cuda/early_loads.h"
#include "print/cuda/hopper.h"
#include "print/cuda/packed_codes.h"
#include "print/cuda/ptx.h"
#include "print/dialects.h"

namespace litefuse::print {
namespace {

using ir::Instruction;
using ir::Op;

constexpr std::string_view kFastExp2 = R"(__device__ __forceinline__ float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
})";
constexpr std::string_view kFastReciprocal = R"(__device__ __forceinline__ float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
})";
constexpr std::string_view kAwaitCopies = R"(#define AWAIT_COPIES() asm volatile("cp.async.wait_all;" ::: "memory"))";
constexpr std::string_view kAwaitInputs = R"(#define AWAIT_INPUTS() asm volatile("griddepcontrol.wait;" ::: "memory"))";
constexpr std::string_view kReleaseDependents =
    R"(#define RELEASE_DEPENDENTS() asm volatile("griddepcontrol.launch_dependents;"))";
constexpr std::string_view kSharedStart = R"(extern __shared__ __align__(1024) uint4 shared_memory[];
#define SHARED_START() (int)__cvta_generic_to_shared(shared_memory)
)";

const Vocabulary& cuda_vocabulary() {
  static const Vocabulary vocabulary = {.int64 = "long long",
                                        .uint64 = "unsigned long long",
                                        .float_from_bits = "__uint_as_float",
                                        .spellings =
                                            {
                                                {Op::kThreadId, "(int)threadIdx.x"},
                                                {Op::kWorkgroupId, "(int)blockIdx.x"},
                                                {Op::kAbs, "fabsf({0})", "abs({0})"},
                                                {Op::kFma, "fmaf({0}, {1}, {2})", "{0} * {1} + {2}"},
                                                {Op::kSqrt, "sqrtf({0})"},
                                                {Op::kRsqrt, "rsqrtf({0})"},
                                                {Op::kExp, "expf({0})"},
                                                {Op::kLog, "logf({0})"},
                                                {Op::kSin, "sinf({0})"},
                                                {Op::kCos, "cosf({0})"},
                                                {Op::kTanh, "tanhf({0})"},
                                                {Op::kErf, "erff({0})"},
                                                {Op::kPow, "powf({0}, {1})"},
                                                {Op::kFloor, "floorf({0})"},
                                                {Op::kCeil, "ceilf({0})"},
                                                {Op::kRound, "rintf({0})"},
                                                {Op::kFastExp2, "fast_exp2({0})", "", kFastExp2},
                                                {Op::kFastReciprocal, "fast_reciprocal({0})", "", kFastReciprocal},
                                                {Op::kBitcast, "__uint_as_float({0})", "(int)__float_as_uint({0})"},
                                                {Op::kExit, "return;"},
                                                {Op::kMatrixZero, "{{0.0f, 0.0f, 0.0f, 0.0f}}", "{{0, 0, 0, 0}}"},
                                            },
                                        .half = "unsigned"};
  return vocabulary;
}

// Global arrays need only step by the right size.
std::string_view memory_type(ElementType element) {
  switch (byte_size(element)) {
    case 1: return "char";
    case 2: return "short";
    case 4: return "int";
    default: return "long long";
  }
}

int64_t word_count(int64_t bytes) { return std::max<int64_t>(1, bytes / 4); }

std::string field(std::string_view vector, int64_t index) {
  return fmt::format("{}.{}", vector, std::string_view("xyzw").at(index));
}

class CudaPrinter final : public CPrinter {
 public:
  CudaPrinter(const ir::Kernel& kernel, const Target& target)
      : CPrinter(kernel, cuda_vocabulary()), target_(target), early_loads_(find_early_loads(kernel)) {}

 private:
  std::string frame(const std::string& helpers, const std::string& statements) override {
    std::string parameters;
    for (size_t i = 0; i < kernel().parameters.size(); ++i) {
      const ir::Parameter& parameter = kernel().parameters[i];
      parameters += fmt::format("{}\n    {}char* {}p{}", i == 0 ? "" : ",", parameter.written ? "" : "const ",
                                parameter.constant ? "__restrict__ " : "", i);
    }
    std::string prefetches;
    for (size_t i = 0; i < kernel().tensor_maps.size(); ++i) {
      parameters += fmt::format(",\n    const __grid_constant__ TensorMap map{}", i);
      prefetches += fmt::format("  if (threadIdx.x == 0) PREFETCH_TENSOR_MAP(map{});\n", i);
    }
    std::string bounds = std::to_string(kernel().threads);
    if (kernel().resident_workgroups > 0) bounds += fmt::format(", {}", kernel().resident_workgroups);
    if (kernel().cluster > 1) bounds += fmt::format(") __cluster_dims__({}, 1, 1", kernel().cluster);
    // A host compiler skips the PTX, which lets the emulator run this very text.
    return fmt::format(
        "#ifdef __CUDA_ARCH__\n{}{}#endif\n\nextern \"C\" __global__ void __launch_bounds__({}) {}({}) {{\n{}{}}}\n",
        kernel().shared_bytes > 0 ? kSharedStart : "", helpers, bounds, kernel().name, parameters,
        declare_arrays() + prefetches, statements);
  }

  std::string declare_arrays() const {
    std::string text = uses_shared_ ? "  const int shared = SHARED_START();\n" : "";
    for (size_t i = 0; i < kernel().arrays.size(); ++i) {
      const ir::Array& array = kernel().arrays[i];
      if (!is_array_used(i) || array.parameter == ir::kSharedMemory) continue;
      text += fmt::format("  {0}{1}* const a{2} = ({0}{1}*)(p{3} + {4});\n",
                          kernel().parameters[array.parameter].written ? "" : "const ", memory_type(array.element), i,
                          array.parameter, array.byte_offset);
    }
    return text;
  }

  std::string half_expression(const Instruction& instruction) override {
    const std::string first = value(instruction.operands[0]);
    if (instruction.op != Op::kCast) {
      const char* operation = instruction.op == Op::kAdd ? "add" : instruction.op == Op::kSub ? "sub" : "mul";
      return call(ptx::half_arithmetic(operation), first + ", " + value(instruction.operands[1]));
    }
    if (instruction.type.element != ElementType::kF16) return call(ptx::half_to_float(false), first);
    return call(ptx::pack_fp16(target_.architecture), first + ", 0.0f");
  }

  bool is_widened_int(int result) const {
    const Instruction& made = definition(result);
    return made.op == Op::kCast && made.type.element == ElementType::kI64 &&
           definition(made.operands[0]).type.element == ElementType::kI32;
  }

  std::string target_expression(const Instruction& instruction) override {
    // NVRTC finds this one instruction only if both casts lie in the product's basic block, and else takes six.
    if (instruction.op == Op::kMul && is_widened_int(instruction.operands[0]) &&
        is_widened_int(instruction.operands[1])) {
      return call(ptx::multiply_wide(), value(definition(instruction.operands[0]).operands[0]) + ", " +
                                            value(definition(instruction.operands[1]).operands[0]));
    }
    const bool is_limit = instruction.op == Op::kMin || instruction.op == Op::kMax;
    if (!is_limit || instruction.type.element != ElementType::kF32 || target_.architecture < 80) return "";
    return call(ptx::float_limit(instruction.op == Op::kMin ? "min" : "max"),
                value(instruction.operands[0]) + ", " + value(instruction.operands[1]));
  }

  std::string fragment_type(const ir::Type& type) const override {
    if (type.fragment == ir::Fragment::kAccumulator) return is_float(type.element) ? "float4" : "int4";
    return type.fragment == ir::Fragment::kLeft ? "uint4" : "uint2";
  }

  std::string statement(const Instruction& instruction) override {
    const std::vector<int>& operands = instruction.operands;
    switch (instruction.op) {
      case Op::kLoad:
        return load(result_name(instruction), instruction.array, instruction.type.lanes, operands,
                    early_loads_[instruction.result]);
      case Op::kExtract: return define(instruction, extract(operands[0], instruction.integer));
      case Op::kStore: return store(instruction);
      case Op::kCopy: return target_.async_copies ? async_copy(instruction) : plain_copy(instruction);
      case Op::kPrefetch: return call(ptx::prefetch(), address(instruction.array, operands[0])) + ";";
      case Op::kAwaitCopies: return optional_step(target_.async_copies, "AWAIT_COPIES();", kAwaitCopies);
      case Op::kAwaitInputs: return optional_step(target_.dependent_launch, "AWAIT_INPUTS();", kAwaitInputs);
      case Op::kReleaseDependents:
        return optional_step(target_.dependent_launch, "RELEASE_DEPENDENTS();", kReleaseDependents);
      case Op::kShuffleXor:
        return define(instruction,
                      fmt::format("__shfl_xor_sync(0xffffffffU, {}, {})", value(operands[0]), instruction.integer));
      case Op::kDot4:
        return define(instruction, call(ptx::dot4(), value(operands[0]) + more(std::span(operands).subspan(1))));
      case Op::kMma: return define(instruction, matrix_multiply_add(operands));
      case Op::kMatrixLoadRows: return load_matrix_rows(instruction);
      case Op::kMatrixFromLoad:
        ensure(instruction.integer % 2 == 0, "a matrix fragment starts inside a word");
        return define(instruction, fmt::format("{{{}, {}}}", field(value(operands[0]), instruction.integer / 2),
                                               field(value(operands[0]), instruction.integer / 2 + 1)));
      case Op::kMatrixElement: return define(instruction, field(value(operands[0]), instruction.integer));
      case Op::kMakeFragment: return define(instruction, make_fragment(instruction));
      case Op::kBarrier:
        if (instruction.integer == 0) return "__syncthreads();";
        return call(ptx::partial_barrier(), std::to_string(instruction.integer)) + ";";
      case Op::kCommitCopies: return call(ptx::commit_copies(), "") + ";";
      case Op::kAwaitCopyGroups: return call(ptx::await_copy_groups(), std::to_string(instruction.integer)) + ";";
      case Op::kKeep: return keep(operands);
      default: return hopper_statement(instruction) + ";";
    }
  }

  std::string hopper_statement(const Instruction& instruction) {
    const std::span<const int> operands = instruction.operands;
    const std::string count = std::to_string(instruction.integer);
    const auto mbarrier = [&](size_t operand) { return shared_address(operands[operand], 1, 0); };
    switch (instruction.op) {
      case Op::kMbarrierInit: return call(ptx::mbarrier_init(), mbarrier(0) + ", " + count);
      case Op::kMbarrierArrive:
        return call(ptx::mbarrier_arrive(operands.size() > 1), mbarrier(0) + more(operands.subspan(1)));
      case Op::kMbarrierExpect: return call(ptx::mbarrier_expect(), mbarrier(0) + ", " + count);
      case Op::kMbarrierTrack: return call(ptx::mbarrier_track(), mbarrier(0));
      case Op::kMbarrierWait: return call(ptx::mbarrier_wait(), mbarrier(0) + more(operands.subspan(1)));
      case Op::kBulkCopy: {
        const std::string arguments = fmt::format(
            "{}, {}, {}, {}", address(instruction.array, operands[0]), address(instruction.source, operands[1]),
            instruction.integer * byte_size(element_of(instruction)), mbarrier(2));
        if (!instruction.flag) return call(ptx::bulk_copy(target_.architecture), arguments);
        return call(ptx::multicast_copy(), fmt::format("{}, {}", arguments, (1 << kernel().cluster) - 1));
      }
      case Op::kTensorCopy:
        use_helper(ptx::prefetch_tensor_map().definition);
        return call(ptx::tensor_copy(operands.size() - 2),
                    fmt::format("{}, map{}, {}, {}{}", address(instruction.array, operands[0]), count,
                                kernel().tensor_maps[instruction.integer].box_rows * ir::kSwizzleBytes, mbarrier(1),
                                more(operands.subspan(2))));
      case Op::kSend:
        return call(ptx::send(), fmt::format("{}, {}, {}{}", address(instruction.array, operands[0]),
                                             value(operands[1]), mbarrier(2), more(operands.subspan(3))));
      case Op::kClusterBarrier: return call(ptx::cluster_barrier(), "");
      case Op::kSetRegisters: return call(ptx::set_registers(instruction.flag), count);
      case Op::kProxyFence: return call(ptx::proxy_fence(), "");
      case Op::kWgmma: return wgmma(instruction);
      case Op::kWgmmaCommit: return call(ptx::wgmma_commit(), "");
      case Op::kAwaitWgmma: {
        std::string text = call(ptx::await_wgmma(), count);
        for (const int accumulator : operands)
          text +=
              "; " + call(ptx::hold_accumulator(!is_float(definition(accumulator).type.element)), value(accumulator));
        return text;
      }
      default: internal_error("an instruction has no spelling in CUDA");
    }
  }

  // Further arguments, each after a comma.
  std::string more(std::span<const int> results) {
    std::string text;
    for (const int result : results) text += ", " + value(result);
    return text;
  }

  std::string wgmma(const Instruction& instruction) {
    const std::span<const int> operands = instruction.operands;
    const auto form = ir::WgmmaForm::decode(instruction.integer);
    const int64_t fragments = std::ssize(operands) - 1 - (form.left_in_registers ? form.steps : 1);
    const auto tile = [&](size_t operand) {
      return shared_address(operands[operand], byte_size(element_of(instruction)),
                            kernel().arrays[instruction.array].byte_offset);
    };
    use_helper(ptx::wgmma_instance(form, fragments).definition);
    const std::string rest =
        form.left_in_registers ? more(operands.subspan(1)) : ", " + tile(1) + more(operands.subspan(2));
    return call(ptx::wgmma(), fmt::format("{}, {}, {}{}", instruction.integer, fragments, tile(0), rest));
  }

  std::string make_fragment(const Instruction& instruction) {
    const std::span<const int> floats = instruction.operands;
    const size_t in_word = instruction.type.element == ElementType::kF16 ? 2 : 1;
    std::string words;
    for (size_t i = 0; i < floats.size(); i += in_word) {
      words += i == 0 ? "{" : ", ";
      words += instruction.type.fragment == ir::Fragment::kAccumulator
                   ? value(floats[i])
                   : pack(instruction.type.element, floats.subspan(i, in_word));
    }
    return words + "}";
  }

  std::string keep(const std::vector<int>& results) {
    std::string all;
    for (const int result : results) all += (all.empty() ? "" : " ^ ") + value(result);
    return call(ptx::keep(), all) + ";";
  }

  std::string shared_address(int index, int64_t element_bytes, int64_t start) {
    uses_shared_ = true;
    return fmt::format("shared + {} * {} + {}", value(index), element_bytes, start);
  }

  std::string call(const ptx::Helper& helper, std::string_view arguments) {
    use_helper(helper.definition);
    return fmt::format("{}({})", helper.name, arguments);
  }

  std::string optional_step(bool target_has_it, const char* text, std::string_view helper) {
    if (!target_has_it) return "";
    use_helper(helper);
    return text;
  }

  ptx::Space space_of(int array) const {
    const int parameter = kernel().arrays[array].parameter;
    if (parameter == ir::kSharedMemory) return ptx::Space::kShared;
    return kernel().parameters[parameter].constant ? ptx::Space::kConstant : ptx::Space::kGlobal;
  }

  // Two arguments of a helper: an address, and an immediate offset in bytes.
  std::string address(int array, int index) {
    constexpr int64_t kImmediateLimit = int64_t{1} << 31;
    const ir::Array& window = kernel().arrays[array];
    const int64_t size = byte_size(window.element);
    const std::string name = array_name(array);
    const SplitIndex split = split_index(index);
    const int64_t offset = split.constant * size;
    if (window.parameter == ir::kSharedMemory) {
      uses_shared_ = true;
      const std::string base = split.base < 0 ? "shared" : fmt::format("shared + {} * {}", value(split.base), size);
      return fmt::format("{}, {}", base, window.byte_offset + offset);
    }
    if (std::abs(offset) >= kImmediateLimit) return fmt::format("{} + {}, 0", name, value(index));
    return fmt::format("{}, {}", split.base < 0 ? name : name + " + " + value(split.base), offset);
  }

  std::string load(const std::string& name, int array, int64_t lanes, std::span<const int> index_and_guard,
                   bool early) {
    const ptx::Space space =
        early && space_of(array) == ptx::Space::kConstant ? ptx::Space::kEarlyConstant : space_of(array);
    const int64_t bytes = lanes * byte_size(kernel().arrays[array].element);
    const bool guarded = index_and_guard.size() > 1;
    std::string arguments = name + ", " + address(array, index_and_guard[0]);
    if (guarded) arguments += ", " + value(index_and_guard[1]);
    return fmt::format("uint{} {}{}; {};", word_count(bytes), name, guarded ? " = {}" : "",
                       call(ptx::load(space, bytes, guarded), arguments));
  }

  std::string extract(int loaded, int64_t lane) {
    const ElementType element = element_of(definition(loaded));
    const int64_t byte = lane * byte_size(element);
    std::string word = field(value(loaded), byte / 4);
    const int64_t shift = byte % 4 * 8;
    switch (element) {
      case ElementType::kF32: return fmt::format("__uint_as_float({})", word);
      case ElementType::kF16: return call(ptx::half_to_float(shift != 0), word);
      case ElementType::kI64:
        return fmt::format("(long long)((unsigned long long){} << 32 | {})", field(value(loaded), byte / 4 + 1), word);
      case ElementType::kI32: return "(int)" + word;
      case ElementType::kI16: return fmt::format("(short)({} >> {})", word, shift);
      case ElementType::kI8: return fmt::format("(signed char)({} >> {})", word, shift);
      default: return fmt::format("(unsigned char)({} >> {})", word, shift);
    }
  }

  // Where a value already exists as a half: in the low or high part of a word.
  struct PackedHalf {
    std::string word;
    bool high = false;
  };

  bool exists_as_half(int result) const {
    const Instruction& made = definition(result);
    return made.op == Op::kConstant ||
           (made.op == Op::kExtract && element_of(definition(made.operands[0])) == ElementType::kF16);
  }

  PackedHalf packed_half(int result) {
    const Instruction& made = definition(result);
    if (made.op == Op::kConstant) return {fmt::format("{:#x}U", float_to_half(made.real)), false};
    return {field(value(made.operands[0]), made.integer / 2), made.integer % 2 != 0};
  }

  bool is_exact_half(int result) const {
    const Instruction& made = definition(result);
    return made.op == Op::kConstant && half_to_float(float_to_half(made.real)) == made.real;
  }

  // Rounding keeps the order of numbers, so a clamp or a mask that two values share can follow it, on both at once.
  std::string pack_before_last_step(int low, int high) {
    const Instruction& a = definition(low);
    const Instruction& b = definition(high);
    if (a.op != b.op || a.operands.empty() || a.operands.back() != b.operands.back() ||
        !is_exact_half(a.operands.back())) {
      return "";
    }
    const std::string constant = fmt::format("{:#x}U", float_to_half(definition(a.operands.back()).real) * 0x10001U);
    if (a.op == Op::kSelect && a.operands[0] == b.operands[0]) {
      const std::string pair = pack_fp16(std::array{a.operands[1], b.operands[1]});
      return call(ptx::select_word(), fmt::format("{}, {}, {}", value(a.operands[0]), pair, constant));
    }
    if ((a.op != Op::kMin && a.op != Op::kMax) || target_.architecture < 80) return "";
    return call(ptx::half_pair_limit(a.op == Op::kMin ? "min" : "max"),
                pack_fp16(std::array{a.operands[0], b.operands[0]}) + ", " + constant);
  }

  // Two quantized weights of one word, perhaps with one fp16 scale. Their float products would be exact, so this rounds
  // alike.
  std::string pack_codes(int low, int high) {
    const Instruction& a = definition(low);
    const Instruction& b = definition(high);
    if (a.op == Op::kMul && b.op == Op::kMul && a.operands[1] == b.operands[1] &&
        definition(a.operands[1]).op != Op::kConstant && exists_as_half(a.operands[1])) {
      const std::string codes =
          definition(a.operands[0]).op == Op::kSub ? pack_codes(a.operands[0], b.operands[0]) : "";
      if (codes.empty()) return "";
      return call(ptx::multiply_pair(), codes + ", " + pack_fp16(std::array{a.operands[1], a.operands[1]}));
    }
    const auto find = [this](int result) -> const Instruction& { return definition(result); };
    const std::optional<PackedCode> first = match_packed_code(low, find);
    const std::optional<PackedCode> second = match_packed_code(high, find);
    if (!first || !second || first->word != second->word || !target_.half_arithmetic) return "";
    const auto [bytes, mask, flip, scale, offset] = pair_constants(*first, *second);
    return call(ptx::unpack_pair(), fmt::format("{}, {:#x}U, {:#x}U, {:#x}U, {:#x}U, {:#x}U", value(first->word), bytes,
                                                mask, flip, scale, offset));
  }

  // One or two floats as a word of two fp16 values.
  std::string pack_fp16(std::span<const int> values) {
    if (values.size() == 2) {
      if (std::string pair = pack_before_last_step(values[0], values[1]); !pair.empty()) return pair;
      if (std::string pair = pack_codes(values[0], values[1]); !pair.empty()) return pair;
    }
    if (!exists_as_half(values.front()) || !exists_as_half(values.back())) {
      return call(ptx::pack_fp16(target_.architecture),
                  fmt::format("{}, {}", value(values[0]), values.size() > 1 ? value(values[1]) : "0.0f"));
    }
    const PackedHalf low = packed_half(values.front());
    const PackedHalf high = packed_half(values.back());
    if (!low.high && (values.size() == 1 || (high.high && low.word == high.word))) return low.word;
    return fmt::format("__byte_perm({}, {}, 0x{}{})", low.word, high.word, high.high ? 76 : 54, low.high ? 32 : 10);
  }

  // The values that share a word, or the two words of one 64-bit value.
  std::string pack(ElementType element, std::span<const int> values) {
    if (element == ElementType::kF16) return pack_fp16(values);
    if (element == ElementType::kF32) return fmt::format("__float_as_uint({})", value(values[0]));
    if (element == ElementType::kI64) return fmt::format("(unsigned){0}, (unsigned)({0} >> 32)", value(values[0]));
    if (values.size() == 1) return "(unsigned)" + value(values[0]);
    const int64_t bits = byte_size(element) * 8;
    std::string word;
    for (size_t i = 0; i < values.size(); ++i) {
      word += fmt::format("{}((unsigned){} & {:#x}U) << {}", i == 0 ? "" : " | ", value(values[i]), (1 << bits) - 1,
                          i * bits);
    }
    return word;
  }

  std::string store(const Instruction& instruction) {
    const ElementType element = element_of(instruction);
    const std::span<const int> values = std::span(instruction.operands).subspan(1);
    const size_t per_word = std::clamp<size_t>(4 / byte_size(element), 1, values.size());
    std::string arguments = address(instruction.array, instruction.operands[0]);
    for (size_t i = 0; i < values.size(); i += per_word) arguments += ", " + pack(element, values.subspan(i, per_word));
    return call(ptx::store(space_of(instruction.array), std::ssize(values) * byte_size(element)), arguments) + ";";
  }

  std::string async_copy(const Instruction& instruction) {
    const std::vector<int>& operands = instruction.operands;
    const bool guarded = operands.size() > 2;
    // A copy that reads nothing still gets a valid address: PTX does not promise to ignore it.
    const std::string from = guarded ? fmt::format("{0} + ({1} ? {2} : 0), 0, {1}", array_name(instruction.source),
                                                   value(operands[2]), value(operands[1]))
                                     : address(instruction.source, operands[1]);
    const int64_t bytes = instruction.integer * byte_size(element_of(instruction));
    return call(ptx::async_copy(bytes, guarded), address(instruction.array, operands[0]) + ", " + from) + ";";
  }

  std::string plain_copy(const Instruction& instruction) {
    const int64_t bytes = instruction.integer * byte_size(element_of(instruction));
    const std::string read =
        load("words", instruction.source, instruction.integer, std::span(instruction.operands).subspan(1), false);
    std::string arguments = address(instruction.array, instruction.operands[0]);
    for (int64_t i = 0; i < word_count(bytes); ++i) arguments += ", " + field("words", i);
    return fmt::format("{{ {} {}; }}", read, call(ptx::store(ptx::Space::kShared, bytes), arguments));
  }

  std::string load_matrix_rows(const Instruction& instruction) {
    const int count = instruction.type.fragment == ir::Fragment::kLeft ? 4 : 2;
    const std::string name = result_name(instruction);
    const std::string arguments = name + ", " + address(instruction.array, instruction.operands[0]);
    return fmt::format("uint{} {}; {};", count, name, call(ptx::load_matrices(count, instruction.flag), arguments));
  }

  std::string matrix_multiply_add(const std::vector<int>& operands) {
    const std::string left = value(operands[0]);
    const std::string right = value(operands[1]);
    const std::string sum = value(operands[2]);
    const int k = is_float(definition(operands[2]).type.element) ? 16 : 32;
    if (target_.architecture >= 80) return call(ptx::matrix_multiply_add(k), left + ", " + right + ", " + sum);
    // Turing multiplies eight columns at a time.
    const ptx::Helper step = ptx::matrix_multiply_add(8);
    const std::string first = call(step, fmt::format("{{{0}.x, {0}.y}}, {1}.x, {2}", left, right, sum));
    return call(step, fmt::format("{{{0}.z, {0}.w}}, {1}.y, {2}", left, right, first));
  }

  const Target& target_;
  std::vector<bool> early_loads_;
  bool uses_shared_ = false;
};

}  // namespace

std::string print_cuda(const ir::Kernel& kernel, const Target& target) { return CudaPrinter(kernel, target).print(); }

}  // namespace litefuse::print
