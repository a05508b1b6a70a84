// The Metal Shading Language 2.4, to be compiled without fast math.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "print/c_printer.h"
#include "print/dialects.h"

namespace litefuse::print {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int kWidestVector = 4;  // More lanes than this travel packed in 32-bit words.
constexpr int kWordBytes = 4;

// Metal's tanh divides two exponentials, which gives NaN for large inputs.
constexpr std::string_view kFiniteTanh =
    "static float finite_tanh(float x) { return fabs(x) > 16.0f ? copysign(1.0f, x) : precise::tanh(x); }";

// Metal has no erf. These are fits of erf(x) / x below 1, and of log(1 - erf(x)) from 1 to 4, within 2e-7 of erf.
constexpr std::string_view kErf = R"(static float fitted_erf(float x) {
  const float s = x * x;
  const float low = (((((7.9334226e-5f * s - 8.03482777e-4f) * s + 5.19121671e-3f) * s - 0.026855398f) * s +
                      0.112836257f) * s - 0.376126289f) * s + 1.12837923f;
  const float t = fmin(fabs(x), 4.0f) - 1.0f;
  const float high = (((((1.5327915e-4f * t - 1.70858193e-3f) * t + 9.74115729e-3f) * t - 0.041419249f) * t -
                       0.843136728f) * t - 2.63896537f) * t - 1.84960556f;
  return s >= 1.0f ? copysign(1.0f - precise::exp(high), x) : low * x;
})";

// As C's, without relying on what Metal's gives for a negative base.
constexpr std::string_view kSignedPow = R"(static float signed_pow(float x, float y) {
  const float magnitude = precise::pow(fabs(x), y);
  if (x < 0.0f && !isinf(x) && y != rint(y)) return as_type<float>(0x7fc00000U);
  return fabs(y - 2.0f * rint(0.5f * y)) == 1.0f ? copysign(magnitude, x) : magnitude;
})";

const Vocabulary& metal_vocabulary() {
  static const Vocabulary vocabulary = {.int64 = "long",
                                        .uint64 = "ulong",
                                        .float_from_bits = "as_type<float>",
                                        .spellings = {
                                            {Op::kThreadId, "(int)thread_id"},
                                            {Op::kWorkgroupId, "(int)workgroup_id"},
                                            {Op::kAbs, "fabs({0})", "abs({0})"},
                                            {Op::kFma, "fma({0}, {1}, {2})"},
                                            {Op::kSqrt, "precise::sqrt({0})"},
                                            {Op::kRsqrt, "precise::rsqrt({0})"},
                                            {Op::kExp, "precise::exp({0})"},
                                            {Op::kLog, "precise::log({0})"},
                                            {Op::kSin, "precise::sin({0})"},
                                            {Op::kCos, "precise::cos({0})"},
                                            {Op::kTanh, "finite_tanh({0})", "", kFiniteTanh},
                                            {Op::kErf, "fitted_erf({0})", "", kErf},
                                            {Op::kPow, "signed_pow({0}, {1})", "", kSignedPow},
                                            {Op::kFloor, "floor({0})"},
                                            {Op::kCeil, "ceil({0})"},
                                            {Op::kRound, "rint({0})"},
                                            {Op::kFastExp2, "exp2({0})"},
                                            {Op::kFastReciprocal, "1.0f / {0}"},
                                            {Op::kBitcast, "as_type<float>({0})", "as_type<int>({0})"},
                                            {Op::kBarrier, "threadgroup_barrier(mem_flags::mem_threadgroup);"},
                                            {Op::kSubgroupBarrier, "simdgroup_barrier(mem_flags::mem_threadgroup);"},
                                            {Op::kMatrixZero, "make_filled_simdgroup_matrix<float, 8, 8>(0.0f)"},
                                        }};
  return vocabulary;
}

std::string_view memory_type(ElementType element) {
  switch (element) {
    case ElementType::kF32: return "float";
    case ElementType::kF16: return "half";
    case ElementType::kI64: return "long";
    case ElementType::kI32: return "int";
    case ElementType::kI16: return "short";
    case ElementType::kI8: return "char";
    default: return "uchar";
  }
}

std::string_view texture_type(Storage storage) {
  switch (storage) {
    case Storage::kImageBuffer: return "texture_buffer";
    case Storage::kTexture3d: return "texture3d";
    case Storage::kTextureArray: return "texture2d_array";
    default: return "texture2d";
  }
}

std::string with_lanes(std::string_view name, int64_t lanes) {
  return lanes == 1 ? std::string(name) : fmt::format("{}{}", name, lanes);
}

std::string vector_type(ElementType element, int64_t lanes) {
  if (lanes <= kWidestVector) return with_lanes(memory_type(element), lanes);
  return with_lanes("uint", lanes * byte_size(element) / kWordBytes);
}

bool loads_matrices(const ir::Kernel& kernel, const std::vector<Instruction>& block, int parameter) {
  return std::ranges::any_of(block, [&](const Instruction& instruction) {
    return (instruction.op == Op::kMatrixLoad && kernel.arrays[instruction.array].parameter == parameter) ||
           loads_matrices(kernel, instruction.body, parameter);
  });
}

std::string_view address_space(const ir::Kernel& kernel, int index) {
  const ir::Parameter& parameter = kernel.parameters[index];
  if (parameter.written) return "device";
  // simdgroup_load cannot read the constant space.
  return parameter.constant_space && !loads_matrices(kernel, kernel.body, index) ? "constant" : "const device";
}

class MetalPrinter final : public CPrinter {
 public:
  explicit MetalPrinter(const ir::Kernel& kernel) : CPrinter(kernel, metal_vocabulary()) {
    for (int i = 0; i < std::ssize(kernel.parameters); ++i) spaces_.push_back(address_space(kernel, i));
  }

 private:
  // Without the attribute, a kernel may take so many registers that a workgroup of this size cannot run.
  std::string frame(const std::string& helpers, const std::string& statements) override {
    return fmt::format(
        "#include <metal_stdlib>\nusing namespace metal;\n#pragma STDC FP_CONTRACT OFF\n{}"
        "[[max_total_threads_per_threadgroup({})]] kernel void {}(\n{}"
        "    uint thread_id [[thread_index_in_threadgroup]],\n"
        "    uint workgroup_id [[threadgroup_position_in_grid]]) {{\n{}{}}}\n",
        helpers, kernel().threads, kernel().name, declare_parameters(), declare_arrays(), statements);
  }

  // An fp16 texture is declared as `half`, because Apple's GPUs would round a float toward zero on its way in.
  std::string declare_parameters() const {
    std::string text;
    int buffers = 0;
    int textures = 0;
    for (int i = 0; i < std::ssize(kernel().parameters); ++i) {
      const ir::Parameter& parameter = kernel().parameters[i];
      if (parameter.storage == Storage::kBuffer) {
        text += fmt::format("    {} uchar* p{} [[buffer({})]],\n", spaces_[i], i, buffers++);
        continue;
      }
      const auto array = std::ranges::find(kernel().arrays, i, &ir::Array::parameter);
      ensure(array != kernel().arrays.end(), "an image has no array");
      text += fmt::format("    {}<{}, access::{}> p{} [[texture({})]],\n", texture_type(parameter.storage),
                          memory_type(array->element), parameter.written ? "write" : "read", i, textures++);
    }
    if (kernel().shared_bytes > 0) text += "    threadgroup uint4* shared_memory [[threadgroup(0)]],\n";
    return text;
  }

  std::string declare_arrays() const {
    std::string text;
    for (int i = 0; i < std::ssize(kernel().arrays); ++i) {
      if (!is_array_used(i)) continue;
      const ir::Array& array = kernel().arrays[i];
      const std::string start = array.parameter == ir::kSharedMemory
                                    ? fmt::format("shared_memory + {}", array.byte_offset / 16)
                                    : fmt::format("p{} + {}", array.parameter, array.byte_offset);
      text += fmt::format("  {0} {1}* const a{2} = reinterpret_cast<{0} {1}*>({3});\n", space_of(i),
                          memory_type(array.element), i, start);
    }
    return text;
  }

  std::string_view space_of(int array) const {
    const int parameter = kernel().arrays[array].parameter;
    return parameter == ir::kSharedMemory ? "threadgroup" : spaces_[parameter];
  }

  std::string fragment_type(const ir::Type& type) const override {
    return type.fragment == ir::Fragment::kAccumulator ? "simdgroup_float8x8" : "simdgroup_half8x8";
  }

  std::string statement(const Instruction& instruction) override {
    switch (instruction.op) {
      case Op::kLoad: return load(instruction);
      case Op::kExtract: return extract(instruction);
      case Op::kStore: return store(instruction);
      case Op::kCopy: return copy(instruction);
      case Op::kReadImage:
      case Op::kWriteImage: return access_texture(instruction);
      case Op::kShuffleXor:
        return define(instruction, fmt::format("simd_shuffle_xor({}, (ushort){})", value(instruction.operands[0]),
                                               instruction.integer));
      case Op::kMatrixLoad:
      case Op::kMatrixStore:
      case Op::kMma: return matrix_statement(instruction);
      // Copies are immediate, and the encoder orders the kernels.
      case Op::kAwaitCopies:
      case Op::kReleaseDependents:
      case Op::kAwaitInputs:
      case Op::kPrefetch: return "";
      default: internal_error("Metal has no spelling for an operation");
    }
  }

  std::string values(std::span<const int> results, std::string_view type) {
    std::string text;
    for (const int result : results) text += fmt::format("{}({}){}", text.empty() ? "" : ", ", type, value(result));
    return text;
  }

  std::string vector_of(ElementType element, std::span<const int> results) {
    const std::string_view lane_type = memory_type(element);
    if (results.size() == 1) return values(results, lane_type);
    const std::string type = vector_type(element, std::ssize(results));
    if (results.size() <= kWidestVector) return fmt::format("{}({})", type, values(results, lane_type));
    const size_t per_word = kWordBytes / byte_size(element);
    std::string words;
    for (size_t i = 0; i < results.size(); i += per_word) {
      words += fmt::format("{}as_type<uint>({})", i == 0 ? "" : ", ", vector_of(element, results.subspan(i, per_word)));
    }
    return fmt::format("{}({})", type, words);
  }

  std::string pointer(int array, int index) {
    const SplitIndex split = split_index(index);
    std::string text = array_name(array);
    if (split.base >= 0) text += " + " + value(split.base);
    if (split.constant != 0) text += fmt::format(" + {}", split.constant);
    return text;
  }

  // `guard` is the position of the operand that may hold one.
  std::string read(int array, int index, std::string_view type, const Instruction& access, size_t guard) {
    const std::string_view space = space_of(array);
    std::string text = fmt::format("*reinterpret_cast<{}{} {}*>({})", space.starts_with("const") ? "" : "const ", space,
                                   type, pointer(array, index));
    if (access.operands.size() <= guard) return text;
    return fmt::format("{} ? {} : {}(0)", value(access.operands[guard]), text, type);
  }

  std::string write(const Instruction& access, std::string_view type, std::string_view expression) {
    return fmt::format("*reinterpret_cast<{} {}*>({}) = {};", space_of(access.array), type,
                       pointer(access.array, access.operands[0]), expression);
  }

  std::string load(const Instruction& instruction) {
    const std::string type = vector_type(element_of(instruction), instruction.type.lanes);
    return fmt::format("const {} {} = {};", type, result_name(instruction),
                       read(instruction.array, instruction.operands[0], type, instruction, 1));
  }

  std::string extract(const Instruction& instruction) {
    const Instruction& source = definition(instruction.operands[0]);
    const ElementType element = element_of(source);
    std::string lane = value(instruction.operands[0]);
    if (source.type.lanes > kWidestVector) {
      const int64_t per_word = kWordBytes / byte_size(element);
      lane = fmt::format("as_type<{}>({}[{}])[{}]", vector_type(element, per_word), lane,
                         instruction.integer / per_word, instruction.integer % per_word);
    } else if (source.type.lanes > 1) {
      lane += fmt::format("[{}]", instruction.integer);
    }
    return define(instruction, fmt::format("({}){}", scalar_type(instruction.type.element), lane));
  }

  std::string store(const Instruction& instruction) {
    const auto lanes = std::span(instruction.operands).subspan(1);
    const ElementType element = element_of(instruction);
    return write(instruction, vector_type(element, std::ssize(lanes)), vector_of(element, lanes));
  }

  std::string copy(const Instruction& instruction) {
    const int64_t bytes = instruction.integer * byte_size(element_of(instruction));
    // Always a vector, because compilers let vectors alias every type.
    const std::string type = bytes == kWordBytes ? "ushort2" : with_lanes("uint", bytes / kWordBytes);
    return write(instruction, type, read(instruction.source, instruction.operands[1], type, instruction, 2));
  }

  std::string access_texture(const Instruction& instruction) {
    const int parameter = kernel().arrays[instruction.array].parameter;
    const Storage storage = kernel().parameters[parameter].storage;
    const size_t rank = image_rank(storage);
    const size_t spatial = storage == Storage::kTextureArray ? 2 : rank;
    const std::span<const int> operands = instruction.operands;
    std::string texel = values(operands.first(spatial), "uint");
    if (spatial > 1) texel = fmt::format("uint{}({})", spatial, texel);
    if (spatial < rank) texel += ", " + values(operands.subspan(spatial, 1), "uint");
    const ElementType element = element_of(instruction);
    if (instruction.op == Op::kWriteImage) {
      return fmt::format("p{}.write({}, {});", parameter, vector_of(element, operands.subspan(rank)), texel);
    }
    return fmt::format("const {} {} = p{}.read({});", vector_type(element, kTexelLanes), result_name(instruction),
                       parameter, texel);
  }

  std::string matrix_statement(const Instruction& instruction) {
    const std::vector<int>& operands = instruction.operands;
    if (instruction.op == Op::kMatrixStore) {
      return fmt::format("simdgroup_store({}, {}, {});", value(operands[1]), pointer(instruction.array, operands[0]),
                         instruction.integer);
    }
    const std::string name = result_name(instruction);
    const std::string declaration = fmt::format("{} {};", fragment_type(instruction.type), name);
    if (instruction.op == Op::kMatrixLoad) {
      return fmt::format("{} simdgroup_load({}, {}, {}, ulong2(0), {});", declaration, name,
                         pointer(instruction.array, operands[0]), instruction.integer, instruction.flag);
    }
    return fmt::format("{} simdgroup_multiply_accumulate({}, {}, {}, {});", declaration, name, value(operands[0]),
                       value(operands[1]), value(operands[2]));
  }

  std::vector<std::string_view> spaces_;  // Of each parameter.
};

}  // namespace

std::string print_metal(const ir::Kernel& kernel) { return MetalPrinter(kernel).print(); }

}  // namespace litefuse::print
