// OpenCL C 1.2. Only half arithmetic and writes to 3D images need an extension.
#include <fmt/core.h>

#include <span>

#include "base/arithmetic.h"
#include "base/error.h"
#include "print/c_printer.h"
#include "print/dialects.h"

namespace litefuse::print {
namespace {

using ir::Instruction;
using ir::Op;

// Some drivers divide two exponentials, which gives NaN for large inputs.
constexpr std::string_view kFiniteTanh =
    "float finite_tanh(float x) { return fabs(x) > 16.0f ? copysign(1.0f, x) : tanh(x); }";

// Contracts where the device has the instruction. fma() would be emulated elsewhere, and mad() may be rough.
constexpr std::string_view kMultiplyAdd =
    "float multiply_add(float a, float b, float c) {\n#pragma OPENCL FP_CONTRACT ON\n  return a * b + c;\n}";
constexpr std::string_view kSampler =
    "__constant sampler_t zero_outside = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;";

const Vocabulary& opencl_vocabulary() {
  static const Vocabulary vocabulary = {.int64 = "long",
                                        .uint64 = "ulong",
                                        .float_from_bits = "as_float",
                                        .spellings = {
                                            {Op::kThreadId, "(int)get_local_id(0)"},
                                            {Op::kAbs, "fabs({0})", "abs({0})"},
                                            {Op::kFma, "multiply_add({0}, {1}, {2})", "{0} * {1} + {2}", kMultiplyAdd},
                                            {Op::kSqrt, "sqrt({0})"},
                                            {Op::kRsqrt, "rsqrt({0})"},
                                            {Op::kExp, "exp({0})"},
                                            {Op::kLog, "log({0})"},
                                            {Op::kSin, "sin({0})"},
                                            {Op::kCos, "cos({0})"},
                                            {Op::kTanh, "finite_tanh({0})", "", kFiniteTanh},
                                            {Op::kErf, "erf({0})"},
                                            {Op::kPow, "pow({0}, {1})"},
                                            {Op::kFloor, "floor({0})"},
                                            {Op::kCeil, "ceil({0})"},
                                            {Op::kRound, "rint({0})"},
                                            {Op::kFastExp2, "exp2({0})"},
                                            {Op::kFastReciprocal, "1.0f / {0}"},
                                            {Op::kBitcast, "as_float({0})", "as_int({0})"},
                                            {Op::kBarrier, "barrier(CLK_LOCAL_MEM_FENCE);"},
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

std::string_view image_type(Storage storage) {
  switch (storage) {
    case Storage::kImageBuffer: return "image1d_buffer_t";
    case Storage::kTexture3d: return "image3d_t";
    case Storage::kTextureArray: return "image2d_array_t";
    default: return "image2d_t";
  }
}

std::string_view address_space(const ir::Parameter& parameter) {
  if (parameter.constant_space) return "__constant ";
  return parameter.written ? "__global " : "__global const ";
}

std::string with_lanes(std::string_view name, int64_t lanes) {
  return lanes == 1 ? std::string(name) : fmt::format("{}{}", name, lanes);
}

class OpenClPrinter final : public CPrinter {
 public:
  OpenClPrinter(const ir::Kernel& kernel, const Target& target)
      : CPrinter(kernel, opencl_vocabulary()), target_(target), is_nvidia_(target.vendor == Vendor::kNvidia) {}

 private:
  std::string frame(const std::string& helpers, const std::string& statements) override {
    std::string parameters;
    for (size_t i = 0; i < kernel().parameters.size(); ++i) {
      const ir::Parameter& parameter = kernel().parameters[i];
      parameters += i == 0 ? "\n    " : ",\n    ";
      if (parameter.storage == Storage::kBuffer) {
        parameters += fmt::format("{0}uchar* {1}p{2}, {3} offset{2}", address_space(parameter),
                                  parameter.constant ? "restrict " : "", i, target_.int64 ? "ulong" : "uint");
      } else {
        parameters += fmt::format("{} {} p{}", parameter.written ? "__write_only" : "__read_only",
                                  image_type(parameter.storage), i);
      }
    }
    return fmt::format(
        "#pragma OPENCL FP_CONTRACT OFF\n"
        "{}__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void {}({}) {{\n{}{}}}\n",
        helpers, kernel().threads, kernel().name, parameters, declare_arrays(), statements);
  }

  // NVIDIA's driver 580 may shift a loop's counter to suit one of its uses, and forget the others. It cannot know that
  // grids have one axis.
  std::string loop_head(const Instruction& loop) const override {
    if (!is_nvidia_) return CPrinter::loop_head(loop);
    return fmt::format("for (int i = 0; i < {1}; ++i) {{ const int {0} = i ^ (int)get_group_id(1);", result_name(loop),
                       loop.integer);
  }

  // All of NVIDIA's GPUs have FMA, so nothing need be left to the compiler's choice.
  std::string target_expression(const Instruction& instruction) override {
    if (!is_nvidia_ || instruction.op != Op::kFma || !is_float(instruction.type.element)) return "";
    return fmt::format("fma({})", values(instruction.operands));
  }

  std::string declare_arrays() const {
    std::string text;
    if (kernel().shared_bytes > 0) {
      text = fmt::format("  __local uint4 shared_memory[{}];\n", ceil_div(kernel().shared_bytes, 16));
    }
    for (size_t i = 0; i < kernel().arrays.size(); ++i) {
      if (!is_array_used(i)) continue;
      const ir::Array& array = kernel().arrays[i];
      const std::string start = array.parameter == ir::kSharedMemory ? "(__local uchar*)shared_memory"
                                                                     : fmt::format("p{0} + offset{0}", array.parameter);
      text += fmt::format("  {0} const a{1} = ({0})({2} + {3});\n", pointer_type(array, memory_type(array.element)), i,
                          start, array.byte_offset);
    }
    return text;
  }

  std::string statement(const Instruction& instruction) override {
    switch (instruction.op) {
      case Op::kWorkgroupId: return define(instruction, workgroup_id());
      case Op::kLoad: return load(instruction);
      case Op::kExtract: return extract(instruction);
      case Op::kStore: return store(instruction);
      case Op::kCopy: return copy(instruction);
      case Op::kReadImage:
      case Op::kWriteImage: return access_image(instruction);
      // Copies are immediate, kernels run one after another, and drivers ignore prefetch().
      case Op::kAwaitCopies:
      case Op::kReleaseDependents:
      case Op::kAwaitInputs:
      case Op::kPrefetch: return "";
      default: internal_error("OpenCL C 1.2 has no subgroup operations");
    }
  }

  // A long launch may come in parts, and get_group_id counts from the start of each.
  std::string workgroup_id() const {
    if (target_.max_submission_flops == 0) return "(int)get_group_id(0)";
    return fmt::format("(int)(get_group_id(0) + get_global_offset(0) / {})", kernel().threads);
  }

  std::string pointer_type(const ir::Array& array, std::string_view pointee) const {
    if (array.parameter == ir::kSharedMemory) return fmt::format("__local {}*", pointee);
    return fmt::format("{}{}*", address_space(kernel().parameters[array.parameter]), pointee);
  }

  std::string half_expression(const Instruction& /*instruction*/) override {
    use_helper("#pragma OPENCL EXTENSION cl_khr_fp16 : enable");
    return "";
  }

  std::string values(std::span<const int> results) {
    std::string text;
    for (const int result : results) text += (text.empty() ? "" : ", ") + value(result);
    return text;
  }

  std::string access_image(const Instruction& instruction) {
    const int parameter = kernel().arrays[instruction.array].parameter;
    const Storage storage = kernel().parameters[parameter].storage;
    const size_t rank = image_rank(storage);
    const std::span<const int> operands = instruction.operands;
    std::string texel = values(operands.first(rank));
    if (rank > 1) texel = rank == 2 ? fmt::format("(int2)({})", texel) : fmt::format("(int4)({}, 0)", texel);
    if (instruction.op == Op::kWriteImage) {
      if (storage == Storage::kTexture3d) use_helper("#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable");
      return fmt::format("write_imagef(p{}, {}, (float4)({}));", parameter, texel, values(operands.subspan(rank)));
    }
    if (rank > 1) use_helper(kSampler);
    return fmt::format("const float4 {} = read_imagef(p{}, {}{});", result_name(instruction), parameter,
                       rank > 1 ? "zero_outside, " : "", texel);
  }

  std::string pointer(int array, int index) {
    const SplitIndex split = split_index(index);
    std::string text = array_name(array);
    if (split.base >= 0) text += " + " + value(split.base);
    if (split.constant != 0) text += fmt::format(" + {}", split.constant);
    return text;
  }

  // Through a pointer to the vector type, which promises the alignment that vloadn() does not.
  std::string memory(int array, int index, std::string_view type) {
    return fmt::format("*({})({})", pointer_type(kernel().arrays[array], type), pointer(array, index));
  }

  std::string guarded(const std::string& read, std::string_view type, const Instruction& access, size_t guard) {
    if (access.operands.size() <= guard) return read;
    return fmt::format("{} ? {} : ({})(0)", value(access.operands[guard]), read, type);
  }

  std::string load(const Instruction& instruction) {
    const int lanes = instruction.type.lanes;
    const int index = instruction.operands[0];
    const bool is_fp16 = element_of(instruction) == ElementType::kF16;
    const std::string type = with_lanes(is_fp16 ? "float" : memory_type(element_of(instruction)), lanes);
    const std::string function = lanes == 1 ? "vload_half" : with_lanes("vloada_half", lanes);
    const std::string read = is_fp16 ? fmt::format("{}(0, {})", function, pointer(instruction.array, index))
                                     : memory(instruction.array, index, type);
    return fmt::format("const {} {} = {};", type, result_name(instruction), guarded(read, type, instruction, 1));
  }

  std::string extract(const Instruction& instruction) {
    const std::string vector = value(instruction.operands[0]);
    if (definition(instruction.operands[0]).type.lanes == 1) return define(instruction, vector);
    return define(instruction, fmt::format("{}.s{:x}", vector, instruction.integer));
  }

  std::string store(const Instruction& instruction) {
    const int lanes = static_cast<int>(instruction.operands.size()) - 1;
    const int index = instruction.operands[0];
    const ElementType element = element_of(instruction);
    const std::string type = with_lanes(is_float(element) ? "float" : memory_type(element), lanes);
    const std::string vector = fmt::format("({})({})", type, values(std::span(instruction.operands).subspan(1)));
    if (element != ElementType::kF16) return fmt::format("{} = {};", memory(instruction.array, index, type), vector);
    const std::string function = lanes == 1 ? "vstore_half" : with_lanes("vstorea_half", lanes);
    return fmt::format("{}_rte({}, 0, {});", function, vector, pointer(instruction.array, index));
  }

  std::string copy(const Instruction& instruction) {
    const int64_t bytes = instruction.integer * byte_size(element_of(instruction));
    // Always a vector, because compilers let vectors alias every type.
    const std::string type = bytes == 4 ? "ushort2" : with_lanes("uint", bytes / 4);
    const std::string read = memory(instruction.source, instruction.operands[1], type);
    return fmt::format("{} = {};", memory(instruction.array, instruction.operands[0], type),
                       guarded(read, type, instruction, 2));
  }

  const Target& target_;
  bool is_nvidia_;
};

}  // namespace

std::string print_opencl(const ir::Kernel& kernel, const Target& target) {
  return OpenClPrinter(kernel, target).print();
}

}  // namespace litefuse::print
