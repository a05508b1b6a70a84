#include "print/spirv/memory.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace litefuse::print::spirv {
namespace {

constexpr int64_t kWordBytes = 4;
constexpr int64_t kVectorBytes = 16;

spv::StorageClass storage_of(int parameter) {
  return parameter == ir::kSharedMemory ? spv::StorageClassWorkgroup : spv::StorageClassStorageBuffer;
}

int64_t log2_of(int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); }

}  // namespace

bool Memory::has_view(int parameter, int64_t bytes) const {
  if (parameter == ir::kSharedMemory && !features_.shared_views) return bytes == kWordBytes;
  return bytes >= kWordBytes || (bytes == 2 ? features_.access_16_bit : features_.access_8_bit);
}

Id Memory::unit_type(int64_t bytes) {
  if (bytes < kWordBytes) return module_.int_type(8 * bytes);
  return module_.vector_type(module_.int_type(), bytes / kWordBytes);
}

void Memory::bind(Id variable, int parameter) {
  module_.decorate(variable, spv::DecorationDescriptorSet, {0});
  module_.decorate(variable, spv::DecorationBinding, {static_cast<uint32_t>(parameter)});
}

Id Memory::view(int parameter, int64_t bytes) {
  Id& variable = views_[{parameter, bytes}];
  if (variable != 0) return variable;
  const bool shared = parameter == ir::kSharedMemory;
  const Id unit = unit_type(bytes);
  const Id array =
      shared ? module_.distinct_type(spv::OpTypeArray, {unit, module_.integer(ceil_div(kernel_.shared_bytes, bytes))})
             : module_.distinct_type(spv::OpTypeRuntimeArray, {unit});
  const Id block = module_.distinct_type(spv::OpTypeStruct, {array});
  variable = module_.variable(storage_of(parameter), block);
  if (shared && !features_.shared_views) return variable;

  module_.decorate(array, spv::DecorationArrayStride, {static_cast<uint32_t>(bytes)});
  module_.decorate(block, spv::DecorationBlock);
  module_.decorate_first_member(block, spv::DecorationOffset, {0});
  if (bytes == 1)
    module_.require(shared ? spv::CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR
                           : spv::CapabilityStorageBuffer8BitAccess);
  if (bytes == 2)
    module_.require(shared ? spv::CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR
                           : spv::CapabilityStorageBuffer16BitAccess);
  if (shared) {
    module_.require(spv::CapabilityWorkgroupMemoryExplicitLayoutKHR);
    module_.decorate(variable, spv::DecorationAliased);
  } else {
    bind(variable, parameter);
    if (!kernel_.parameters[parameter].written) module_.decorate_first_member(block, spv::DecorationNonWritable);
  }
  return variable;
}

// Where an access of `bytes` begins, counted in units that are no wider.
Memory::Unit Memory::unit_at(const Address& address, int64_t bytes, int64_t unit_bytes) {
  const ir::Array& array = kernel_.arrays[address.array];
  const int64_t element_bytes = byte_size(array.element);
  // The sum is aligned, so its terms both are or both are not.
  const int64_t misaligned = address.base == 0 ? 0 : address.constant % (bytes / element_bytes);
  const Id whole_units =
      module_.integer((array.byte_offset + (address.constant - misaligned) * element_bytes) / unit_bytes);
  if (address.base == 0) return {array.parameter, unit_bytes, whole_units};
  Id index = address.base;
  if (misaligned != 0) index = module_.integer_op(spv::OpIAdd, index, module_.integer(misaligned));
  if (const int64_t shift = log2_of(unit_bytes) - log2_of(element_bytes); shift != 0) {
    index = module_.integer_op(shift > 0 ? spv::OpShiftRightArithmetic : spv::OpShiftLeftLogical, index,
                               module_.integer(std::abs(shift)));
  }
  return {array.parameter, unit_bytes, module_.integer_op(spv::OpIAdd, index, whole_units)};
}

Id Memory::pointer(const Unit& unit) {
  const Id type = module_.pointer_type(storage_of(unit.parameter), unit_type(unit.bytes));
  return module_.emit(spv::OpAccessChain, type, {view(unit.parameter, unit.bytes), module_.integer(0), unit.index});
}

// Vulkan's memory model, which matrices need, takes shared memory as private to a thread unless told otherwise.
Words Memory::with_visibility(Words operands, int parameter, spv::MemoryAccessMask direction) {
  if (parameter == ir::kSharedMemory && module_.has(spv::CapabilityVulkanMemoryModel)) {
    operands.insert(operands.end(), {static_cast<uint32_t>(direction | spv::MemoryAccessNonPrivatePointerMask),
                                     module_.integer(spv::ScopeWorkgroup)});
  }
  return operands;
}

Words Memory::load_unit(const Unit& unit) {
  const Words operands = with_visibility({pointer(unit)}, unit.parameter, spv::MemoryAccessMakePointerVisibleMask);
  const Id value = module_.emit(spv::OpLoad, unit_type(unit.bytes), operands);
  if (unit.bytes < kWordBytes) return {module_.emit(spv::OpUConvert, module_.int_type(), {value})};
  if (unit.bytes == kWordBytes) return {value};
  Words words;
  for (int i = 0; i < unit.bytes / kWordBytes; ++i) words.push_back(module_.lane(module_.int_type(), value, i));
  return words;
}

void Memory::store_unit(const Unit& unit, const Words& words) {
  const Id value = unit.bytes < kWordBytes ? module_.emit(spv::OpUConvert, unit_type(unit.bytes), words)
                                           : module_.make_vector(module_.int_type(), words);
  module_.statement(spv::OpStore,
                    with_visibility({pointer(unit), value}, unit.parameter, spv::MemoryAccessMakePointerAvailableMask));
}

// The word that holds a unit, or one that lies `step` words after it.
Memory::Unit Memory::word_of(const Unit& narrow, int64_t step) {
  Id index = narrow.index;
  if (narrow.bytes < kWordBytes) {
    index = module_.integer_op(spv::OpShiftRightLogical, index, module_.integer(log2_of(kWordBytes / narrow.bytes)));
  }
  if (step != 0) index = module_.integer_op(spv::OpIAdd, index, module_.integer(step));
  return {narrow.parameter, kWordBytes, index};
}

Id Memory::first_bit_of(const Unit& narrow) {
  const Id bit = module_.integer_op(spv::OpIMul, narrow.index, module_.integer(8 * narrow.bytes));
  return module_.integer_op(spv::OpBitwiseAnd, bit, module_.integer(31));
}

Words Memory::load(const Address& address, int64_t bytes, Id guard) {
  const bool direct = has_view(kernel_.arrays[address.array].parameter, bytes);
  Unit unit = unit_at(address, bytes, direct ? bytes : std::min(bytes, kWordBytes));
  const auto or_zero = [&](Id value) {
    return guard == 0 ? value : module_.emit(spv::OpSelect, module_.int_type(), {guard, value, module_.integer(0)});
  };
  // A guarded load reads the first unit instead of branching, so that a thread's loads can all be in flight at once.
  unit.index = or_zero(unit.index);
  Words words;
  if (direct) {
    words = load_unit(unit);
  } else if (bytes < kWordBytes) {
    words = {module_.emit(spv::OpBitFieldUExtract, module_.int_type(),
                          {load_unit(word_of(unit))[0], first_bit_of(unit), module_.integer(8 * bytes)})};
  } else {
    for (int64_t i = 0; i < bytes / kWordBytes; ++i) words.push_back(load_unit(word_of(unit, i))[0]);
  }
  for (Id& word : words) word = or_zero(word);
  return words;
}

// Atomic, as other threads may be storing the rest of the word.
void Memory::store_into_word(const Unit& narrow, Id value) {
  const Id type = module_.int_type();
  const spv::Scope whole_device =
      module_.has(spv::CapabilityVulkanMemoryModel) ? spv::ScopeQueueFamily : spv::ScopeDevice;
  const Id scope = module_.integer(narrow.parameter == ir::kSharedMemory ? spv::ScopeWorkgroup : whole_device);
  const Id word = pointer(word_of(narrow));
  const Id first_bit = first_bit_of(narrow);
  const auto update = [&](spv::Op opcode, Id around, Id field) {
    const Id bits =
        module_.emit(spv::OpBitFieldInsert, type, {around, field, first_bit, module_.integer(8 * narrow.bytes)});
    module_.emit(opcode, type, {word, scope, module_.integer(spv::MemorySemanticsMaskNone), bits});
  };
  update(spv::OpAtomicAnd, module_.integer(-1), module_.integer(0));
  update(spv::OpAtomicOr, module_.integer(0), value);
}

void Memory::store(const Address& address, int64_t bytes, const Words& words) {
  if (has_view(kernel_.arrays[address.array].parameter, bytes))
    return store_unit(unit_at(address, bytes, bytes), words);
  const Unit unit = unit_at(address, bytes, std::min(bytes, kWordBytes));
  if (bytes < kWordBytes) return store_into_word(unit, words[0]);
  for (int64_t i = 0; i < std::ssize(words); ++i) store_unit(word_of(unit, i), {words[i]});
}

// A pointer and a stride. Those of the widest view tell the driver that rows are aligned.
std::pair<Id, Id> Memory::matrix_rows(const Address& address, int64_t stride) {
  const ir::Array& array = kernel_.arrays[address.array];
  const int64_t unit_bytes = has_view(array.parameter, kVectorBytes) ? kVectorBytes : kWordBytes;
  return {pointer(unit_at(address, kVectorBytes, unit_bytes)),
          module_.integer(stride * byte_size(array.element) / unit_bytes)};
}

Id Memory::load_matrix(Id type, const Address& address, int64_t stride, bool by_columns) {
  const auto [first, step] = matrix_rows(address, stride);
  return module_.emit(
      kOpCooperativeMatrixLoad, type,
      with_visibility({first, module_.integer(by_columns ? 1 : 0), step}, kernel_.arrays[address.array].parameter,
                      spv::MemoryAccessMakePointerVisibleMask));
}

void Memory::store_matrix(Id matrix, const Address& address, int64_t stride) {
  const auto [first, step] = matrix_rows(address, stride);
  module_.statement(kOpCooperativeMatrixStore,
                    with_visibility({first, matrix, module_.integer(0), step}, ir::kSharedMemory,
                                    spv::MemoryAccessMakePointerAvailableMask));
}

// An image that is read is a sampled one, which goes through the texture cache.
Id Memory::image(int array) {
  const int index = kernel_.arrays[array].parameter;
  const ir::Parameter& parameter = kernel_.parameters[index];
  const size_t rank = image_rank(parameter.storage);
  const bool layered = parameter.storage == Storage::kTextureArray;
  const spv::Dim dimension = rank == 1 ? spv::DimBuffer : rank == 2 || layered ? spv::Dim2D : spv::Dim3D;
  const spv::ImageFormat format =
      kernel_.arrays[array].element == ElementType::kF16 ? spv::ImageFormatRgba16f : spv::ImageFormatRgba32f;
  if (rank == 1) module_.require(parameter.written ? spv::CapabilityImageBuffer : spv::CapabilitySampledBuffer);
  const Id type = module_.type(spv::OpTypeImage,
                               {module_.float_type(), dimension, 0, layered ? 1U : 0U, 0, parameter.written ? 2U : 1U,
                                parameter.written ? format : spv::ImageFormatUnknown});
  Id& variable = images_[index];
  if (variable == 0) {
    variable = module_.variable(spv::StorageClassUniformConstant, type);
    bind(variable, index);
    if (parameter.written) module_.decorate(variable, spv::DecorationNonReadable);
  }
  return module_.emit(spv::OpLoad, type, {variable});
}

Id Memory::read_image(int array, const Words& coordinates) {
  constexpr uint32_t kWithLevel = 2;
  Words operands = {image(array), module_.make_vector(module_.int_type(), coordinates)};
  if (coordinates.size() > 1) operands.insert(operands.end(), {kWithLevel, module_.integer(0)});
  return module_.emit(spv::OpImageFetch, module_.vector_type(module_.float_type(), kTexelLanes), operands);
}

void Memory::write_image(int array, const Words& coordinates, Id texel) {
  module_.statement(spv::OpImageWrite, {image(array), module_.make_vector(module_.int_type(), coordinates), texel});
}

}  // namespace litefuse::print::spirv
