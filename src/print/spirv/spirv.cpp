// SPIR-V for Vulkan 1.1, with whatever more the target's SpirvFeatures allow.
#include <algorithm>
#include <map>
#include <span>

#include "base/error.h"
#include "print/dialects.h"
#include "print/spirv/memory.h"
#include "print/spirv/scalars.h"

namespace litefuse::print {
namespace spirv {
namespace {

using ir::Instruction;
using ir::Op;

// Every device takes this many workgroups along an axis. More may be launched as rows, of which the last runs over.
constexpr int64_t kWorkgroupsPerRow = 65535;

class Printer {
 public:
  Printer(const ir::Kernel& kernel, const Target& target)
      : kernel_(kernel),
        target_(target),
        scalars_(module_, target),
        memory_(module_, kernel, target.spirv),
        definitions_(kernel.result_count),
        ids_(kernel.result_count),
        loaded_(kernel.result_count) {}

  std::string print() {
    survey(kernel_.body);
    module_.set_mode(spv::ExecutionModeLocalSize, {static_cast<uint32_t>(kernel_.threads), 1, 1});
    if (target_.spirv.keeps_special_floats) {
      module_.require(spv::CapabilitySignedZeroInfNanPreserve);
      module_.set_mode(spv::ExecutionModeSignedZeroInfNanPreserve, {32});
    }
    thread_ = thread_number();
    group_ = built_in(spv::BuiltInWorkgroupId, 0);
    if (kernel_.workgroups <= kWorkgroupsPerRow) {
      print_block(kernel_.body);
    } else {
      const Id row = built_in(spv::BuiltInWorkgroupId, 1);
      const Id row_start = module_.integer_op(spv::OpIMul, row, built_in(spv::BuiltInNumWorkgroups, 0));
      group_ = module_.integer_op(spv::OpIAdd, row_start, group_);
      print_if(is_below(group_, kernel_.workgroups), kernel_.body);
    }
    return module_.finish(kernel_.name);
  }

 private:
  void survey(const std::vector<Instruction>& block) {
    for (const Instruction& instruction : block) {
      if (instruction.result >= 0) definitions_[instruction.result] = &instruction;
      if (instruction.op == Op::kShuffleXor) {
        module_.require(spv::CapabilityGroupNonUniform);
        module_.require(spv::CapabilityGroupNonUniformShuffle);
      } else if (instruction.type.fragment != ir::Fragment::kNone) {
        module_.require(spv::CapabilityGroupNonUniform);
        module_.require(kCapabilityCooperativeMatrix);
        module_.require(spv::CapabilityVulkanMemoryModel);
      }
      survey(instruction.body);
    }
  }

  Id built_in(spv::BuiltIn which, uint32_t axis = 0) {
    const bool is_scalar = which == spv::BuiltInSubgroupId || which == spv::BuiltInSubgroupLocalInvocationId;
    const Id type = module_.vector_type(module_.int_type(), is_scalar ? 1 : 3);
    Id& variable = built_ins_[which];
    if (variable == 0) {
      variable = module_.variable(spv::StorageClassInput, type);
      module_.decorate(variable, spv::DecorationBuiltIn, {which});
    }
    const Id value = module_.emit(spv::OpLoad, type, {variable});
    return is_scalar ? value : module_.lane(module_.int_type(), value, axis);
  }

  // The IR takes a subgroup to be consecutive threads, which Vulkan's own numbering does not promise.
  Id thread_number() {
    if (!module_.has(spv::CapabilityGroupNonUniform)) return built_in(spv::BuiltInLocalInvocationId, 0);
    const Id first =
        module_.integer_op(spv::OpIMul, built_in(spv::BuiltInSubgroupId), module_.integer(target_.subgroup_size));
    return module_.integer_op(spv::OpIAdd, first, built_in(spv::BuiltInSubgroupLocalInvocationId));
  }

  Id is_below(Id value, int64_t bound) {
    return module_.emit(spv::OpSLessThan, module_.bool_type(), {value, module_.integer(bound)});
  }

  const Instruction& operand(const Instruction& instruction, size_t i) const {
    return *definitions_[instruction.operands[i]];
  }

  Words ids_of(std::span<const int> results) const {
    Words ids;
    for (const int result : results) ids.push_back(ids_[result]);
    return ids;
  }

  Id type_of(const ir::Type& type) {
    const Id scalar = scalars_.type(type.element);
    if (type.fragment == ir::Fragment::kNone) return scalar;
    if (!target_.matrix) internal_error("the target has no matrices");
    const MmaShape& shape = *target_.matrix;
    const bool left = type.fragment == ir::Fragment::kLeft;
    const bool right = type.fragment == ir::Fragment::kRight;
    return module_.type(kOpTypeCooperativeMatrix,
                        {scalar, module_.integer(spv::ScopeSubgroup), module_.integer(right ? shape.k : shape.m),
                         module_.integer(left ? shape.k : shape.n),
                         module_.integer(left    ? 0
                                         : right ? 1
                                                 : 2)});
  }

  void print_block(const std::vector<Instruction>& block) {
    for (const Instruction& instruction : block) {
      if (instruction.result >= 0 && instruction.op != Op::kLoop) {
        ids_[instruction.result] = value_of(instruction, ids_of(instruction.operands));
      } else {
        print_statement(instruction, ids_of(instruction.operands));
      }
    }
  }

  Id value_of(const Instruction& instruction, const Words& operands) {
    const ElementType element = instruction.type.element;
    switch (instruction.op) {
      case Op::kConstant: return scalars_.constant(element, instruction.integer, instruction.real);
      case Op::kThreadId: return thread_;
      case Op::kWorkgroupId: return group_;
      case Op::kCast: return cast(instruction);
      case Op::kLoad:
        loaded_[instruction.result] =
            memory_.load(address(instruction.array, instruction.operands[0]),
                         instruction.type.lanes * byte_size(element), operands.size() > 1 ? operands[1] : 0);
        return 0;
      case Op::kExtract: return extract(operand(instruction, 0), instruction.integer);
      case Op::kReadImage: return memory_.read_image(instruction.array, operands);
      case Op::kVariable: return variable(type_of(instruction.type), operands[0]);
      case Op::kRead: return module_.emit(spv::OpLoad, type_of(instruction.type), operands);
      case Op::kShuffleXor:
        return module_.emit(spv::OpGroupNonUniformShuffleXor, type_of(instruction.type),
                            {module_.integer(spv::ScopeSubgroup), operands[0], module_.integer(instruction.integer)});
      case Op::kDot4: return dot4(operands);
      case Op::kMatrixZero:
        return module_.constant(spv::OpConstantComposite, type_of(instruction.type), {module_.real(0)});
      case Op::kMatrixLoad:
        return memory_.load_matrix(type_of(instruction.type), address(instruction.array, instruction.operands[0]),
                                   instruction.integer, instruction.flag);
      case Op::kMma: return module_.emit(kOpCooperativeMatrixMulAdd, type_of(instruction.type), operands);
      default:
        return scalars_.compute(instruction.op, operand(instruction, operands.size() - 1).type.element, element,
                                operands);
    }
  }

  void print_statement(const Instruction& instruction, const Words& operands) {
    switch (instruction.op) {
      case Op::kStore: return store(instruction);
      case Op::kCopy: {
        const int64_t bytes = instruction.integer * byte_size(kernel_.arrays[instruction.array].element);
        const Words words = memory_.load(address(instruction.source, instruction.operands[1]), bytes,
                                         operands.size() > 2 ? operands[2] : 0);
        return memory_.store(address(instruction.array, instruction.operands[0]), bytes, words);
      }
      case Op::kWriteImage: return write_image(instruction.array, operands);
      case Op::kMatrixStore:
        return memory_.store_matrix(operands[1], address(instruction.array, instruction.operands[0]),
                                    instruction.integer);
      case Op::kAssign: return module_.statement(spv::OpStore, operands);
      case Op::kIf: return print_if(operands[0], instruction.body);
      case Op::kLoop: return print_loop(instruction);
      case Op::kBarrier: return barrier(spv::ScopeWorkgroup);
      case Op::kSubgroupBarrier: return barrier(spv::ScopeSubgroup);
      // Copies are immediate, kernels start after those that they depend on, and Vulkan has no prefetch.
      case Op::kAwaitCopies:
      case Op::kReleaseDependents:
      case Op::kAwaitInputs:
      case Op::kPrefetch: return;
      default: internal_error("a statement has no translation to SPIR-V");
    }
  }

  Id dot4(const Words& operands) {
    module_.require(spv::CapabilityDotProduct);
    module_.require(spv::CapabilityDotProductInput4x8BitPacked);
    const Id dot = module_.emit(spv::OpSUDot, module_.int_type(),
                                {operands[1], operands[0], spv::PackedVectorFormatPackedVectorFormat4x8Bit});
    return module_.integer_op(spv::OpIAdd, dot, operands[2]);
  }

  void barrier(spv::Scope among) {
    const Id scope = module_.integer(among);
    const Id order = module_.integer(spv::MemorySemanticsAcquireReleaseMask | spv::MemorySemanticsWorkgroupMemoryMask);
    // A CPU's subgroup is one vector, and so in step already. Lavapipe would wait for all the other subgroups.
    if (among == spv::ScopeSubgroup && target_.is_cpu) return module_.statement(spv::OpMemoryBarrier, {scope, order});
    module_.statement(spv::OpControlBarrier, {scope, scope, order});
  }

  Id variable(Id type, Id initial) {
    const Id id = module_.variable(spv::StorageClassFunction, type);
    module_.statement(spv::OpStore, {id, initial});
    return id;
  }

  void enter(Id block) {
    module_.statement(spv::OpBranch, {block});
    module_.statement(spv::OpLabel, {block});
  }

  void print_if(Id condition, const std::vector<Instruction>& body) {
    const Id inside = module_.fresh();
    const Id after = module_.fresh();
    module_.statement(spv::OpSelectionMerge, {after, 0});
    module_.statement(spv::OpBranchConditional, {condition, inside, after});
    module_.statement(spv::OpLabel, {inside});
    print_block(body);
    enter(after);
  }

  void print_loop(const Instruction& loop) {
    const Id header = module_.fresh();
    const Id inside = module_.fresh();
    const Id step = module_.fresh();
    const Id after = module_.fresh();
    const Id counter = variable(module_.int_type(), module_.integer(0));
    enter(header);
    const Id iteration = ids_[loop.result] = module_.emit(spv::OpLoad, module_.int_type(), {counter});
    const Id goes_on = is_below(iteration, loop.integer);
    module_.statement(spv::OpLoopMerge,
                      {after, step, loop.flag ? spv::LoopControlUnrollMask : spv::LoopControlDontUnrollMask});
    module_.statement(spv::OpBranchConditional, {goes_on, inside, after});
    module_.statement(spv::OpLabel, {inside});
    print_block(loop.body);
    enter(step);
    module_.statement(spv::OpStore, {counter, module_.integer_op(spv::OpIAdd, iteration, module_.integer(1))});
    module_.statement(spv::OpBranch, {header});
    module_.statement(spv::OpLabel, {after});
  }

  Address address(int array, int result) const {
    const Instruction& index = *definitions_[result];
    if (index.op == Op::kConstant) return {array, 0, index.integer};
    if (index.op != Op::kAdd || operand(index, 1).op != Op::kConstant) return {array, ids_[result], 0};
    Address sum = address(array, index.operands[0]);
    sum.constant += operand(index, 1).integer;
    return sum;
  }

  Id extract(const Instruction& source, int64_t lane) {
    if (source.op == Op::kReadImage) return module_.lane(module_.float_type(), ids_[source.result], lane);
    return scalars_.unpack(loaded_[source.result], source.type.element, lane);
  }

  bool is_loaded_as(const Instruction& value, ElementType element) const {
    return value.op == Op::kExtract && operand(value, 0).op == Op::kLoad && operand(value, 0).type.element == element;
  }

  Id cast(const Instruction& instruction) {
    const Instruction& value = operand(instruction, 0);
    if (instruction.type.element == ElementType::kF16 && is_loaded_as(value, ElementType::kF16)) {
      return scalars_.unpack_as_half(loaded_[value.operands[0]], value.integer);
    }
    return scalars_.cast(ids_[value.result], value.type.element, instruction.type.element);
  }

  // The word of a load whose lanes are just these values, or 0.
  Id unchanged_word(std::span<const int> values, ElementType element) const {
    const Instruction& first = *definitions_[values[0]];
    if (std::ssize(values) * byte_size(element) != 4 || first.integer % std::ssize(values) != 0) return 0;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const Instruction& value = *definitions_[values[i]];
      if (!is_loaded_as(value, element) || value.operands != first.operands || value.integer != first.integer + i) {
        return 0;
      }
    }
    return loaded_[first.operands[0]][first.integer / std::ssize(values)];
  }

  void store(const Instruction& instruction) {
    const ElementType element = kernel_.arrays[instruction.array].element;
    const std::span<const int> values = std::span(instruction.operands).subspan(1);
    const size_t in_word = std::clamp<size_t>(4 / byte_size(element), 1, values.size());
    Words words;
    for (size_t first = 0; first < values.size(); first += in_word) {
      const std::span<const int> part = values.subspan(first, in_word);
      const Id unchanged = unchanged_word(part, element);
      for (const Id word : unchanged != 0 ? Words{unchanged} : scalars_.pack(ids_of(part), element)) {
        words.push_back(word);
      }
    }
    memory_.store(address(instruction.array, instruction.operands[0]), std::ssize(values) * byte_size(element), words);
  }

  void write_image(int array, const Words& operands) {
    const auto first_lane = operands.end() - kTexelLanes;
    Words lanes(first_lane, operands.end());
    // The image unit may truncate.
    if (kernel_.arrays[array].element == ElementType::kF16) {
      for (Id& lane : lanes) lane = scalars_.nearest_half(lane);
    }
    memory_.write_image(array, Words(operands.begin(), first_lane), module_.make_vector(module_.float_type(), lanes));
  }

  const ir::Kernel& kernel_;
  const Target& target_;
  Module module_;
  Scalars scalars_;
  Memory memory_;
  std::map<spv::BuiltIn, Id> built_ins_;
  Id thread_ = 0;
  Id group_ = 0;
  // For each result of the IR.
  std::vector<const Instruction*> definitions_;
  Words ids_;
  std::vector<Words> loaded_;
};

}  // namespace
}  // namespace spirv

std::string print_spirv(const ir::Kernel& kernel, const Target& target) {
  return spirv::Printer(kernel, target).print();
}

}  // namespace litefuse::print
