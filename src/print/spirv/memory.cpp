#include "print/spirv/memory.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace litefuse::print::spirv {
namespace {

constexpr int64_t kWordBytes = 4;
constexpr int64_t kVectorBytes = 16;

StorageClass storage_of(int parameter) { return parameter == ir::kSharedMemory ? kWorkgroup : kStorageBuffer; }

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
  module_.decorate(variable, kDescriptorSet, {0});
  module_.decorate(variable, kBinding, {static_cast<uint32_t>(parameter)});
}

Id Memory::view(int parameter, int64_t bytes) {
  Id& variable = views_[{parameter, bytes}];
  if (variable != 0) return variable;
  const bool shared = parameter == ir::kSharedMemory;
  const Id unit = unit_type(bytes);
  const Id array =
      shared ? module_.distinct_type(Opcode::kTypeArray, {unit, module_.integer(ceil_div(kernel_.shared_bytes, bytes))})
             : module_.distinct_type(Opcode::kTypeRuntimeArray, {unit});
  const Id block = module_.distinct_type(Opcode::kTypeStruct, {array});
  variable = module_.variable(storage_of(parameter), block);
  if (shared && !features_.shared_views) return variable;

  module_.decorate(array, kArrayStride, {static_cast<uint32_t>(bytes)});
  module_.decorate(block, kBlock);
  module_.decorate_first_member(block, kOffset, {0});
  if (bytes == 1) module_.require(shared ? Capability::kWorkgroupLayout8Bit : Capability::kStorageBuffer8Bit);
  if (bytes == 2) module_.require(shared ? Capability::kWorkgroupLayout16Bit : Capability::kStorageBuffer16Bit);
  if (shared) {
    module_.require(Capability::kWorkgroupLayout);
    module_.decorate(variable, kAliased);
  } else {
    bind(variable, parameter);
    if (!kernel_.parameters[parameter].written) module_.decorate_first_member(block, kNonWritable);
  }
  return variable;
}

// Where an access of `bytes` begins, counted in units that are no wider.
Memory::Unit Memory::unit_at(const Place& place, int64_t bytes, int64_t unit_bytes) {
  const ir::Array& array = kernel_.arrays[place.array];
  const int64_t element_bytes = byte_size(array.element);
  // The sum is aligned, so its terms both are or both are not.
  const int64_t misaligned = place.base == 0 ? 0 : place.constant % (bytes / element_bytes);
  const Id whole_units =
      module_.integer((array.byte_offset + (place.constant - misaligned) * element_bytes) / unit_bytes);
  if (place.base == 0) return {array.parameter, unit_bytes, whole_units};
  Id index = place.base;
  if (misaligned != 0) index = module_.integer_op(Opcode::kIAdd, index, module_.integer(misaligned));
  if (const int64_t shift = log2_of(unit_bytes) - log2_of(element_bytes); shift != 0) {
    index = module_.integer_op(shift > 0 ? Opcode::kShiftRightArithmetic : Opcode::kShiftLeftLogical, index,
                               module_.integer(std::abs(shift)));
  }
  return {array.parameter, unit_bytes, module_.integer_op(Opcode::kIAdd, index, whole_units)};
}

Id Memory::pointer(const Unit& unit) {
  const Id type = module_.pointer_type(storage_of(unit.parameter), unit_type(unit.bytes));
  return module_.emit(Opcode::kAccessChain, type, {view(unit.parameter, unit.bytes), module_.integer(0), unit.index});
}

// Vulkan's memory model, which matrices need, takes shared memory as private to a thread unless told otherwise.
Words Memory::with_visibility(Words operands, int parameter, MemoryAccess direction) {
  if (parameter == ir::kSharedMemory && module_.has(Capability::kVulkanMemoryModel)) {
    operands.insert(operands.end(), {static_cast<uint32_t>(direction | kNonPrivate), module_.integer(kWorkgroupScope)});
  }
  return operands;
}

Words Memory::load_unit(const Unit& unit) {
  const Words operands = with_visibility({pointer(unit)}, unit.parameter, kMakeVisible);
  const Id value = module_.emit(Opcode::kLoad, unit_type(unit.bytes), operands);
  if (unit.bytes < kWordBytes) return {module_.emit(Opcode::kUConvert, module_.int_type(), {value})};
  if (unit.bytes == kWordBytes) return {value};
  Words words;
  for (int i = 0; i < unit.bytes / kWordBytes; ++i) words.push_back(module_.lane(module_.int_type(), value, i));
  return words;
}

void Memory::store_unit(const Unit& unit, const Words& words) {
  const Id value = unit.bytes < kWordBytes ? module_.emit(Opcode::kUConvert, unit_type(unit.bytes), words)
                                           : module_.make_vector(module_.int_type(), words);
  module_.statement(Opcode::kStore, with_visibility({pointer(unit), value}, unit.parameter, kMakeAvailable));
}

// The word that holds a unit, or one that lies `step` words after it.
Memory::Unit Memory::word_of(const Unit& narrow, int64_t step) {
  Id index = narrow.index;
  if (narrow.bytes < kWordBytes) {
    index = module_.integer_op(Opcode::kShiftRightLogical, index, module_.integer(log2_of(kWordBytes / narrow.bytes)));
  }
  if (step != 0) index = module_.integer_op(Opcode::kIAdd, index, module_.integer(step));
  return {narrow.parameter, kWordBytes, index};
}

Id Memory::first_bit_of(const Unit& narrow) {
  const Id bit = module_.integer_op(Opcode::kIMul, narrow.index, module_.integer(8 * narrow.bytes));
  return module_.integer_op(Opcode::kBitwiseAnd, bit, module_.integer(31));
}

Words Memory::load(const Place& place, int64_t bytes, Id guard) {
  const bool direct = has_view(kernel_.arrays[place.array].parameter, bytes);
  Unit unit = unit_at(place, bytes, direct ? bytes : std::min(bytes, kWordBytes));
  const auto or_zero = [&](Id value) {
    return guard == 0 ? value : module_.emit(Opcode::kSelect, module_.int_type(), {guard, value, module_.integer(0)});
  };
  // A guarded load reads the first unit instead of branching, so that a thread's loads can all be in flight at once.
  unit.index = or_zero(unit.index);
  Words words;
  if (direct) {
    words = load_unit(unit);
  } else if (bytes < kWordBytes) {
    words = {module_.emit(Opcode::kBitFieldUExtract, module_.int_type(),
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
  const Scope whole_device = module_.has(Capability::kVulkanMemoryModel) ? kQueueFamilyScope : kDeviceScope;
  const Id scope = module_.integer(narrow.parameter == ir::kSharedMemory ? kWorkgroupScope : whole_device);
  const Id word = pointer(word_of(narrow));
  const Id first_bit = first_bit_of(narrow);
  const auto update = [&](Opcode opcode, Id around, Id field) {
    const Id bits =
        module_.emit(Opcode::kBitFieldInsert, type, {around, field, first_bit, module_.integer(8 * narrow.bytes)});
    module_.emit(opcode, type, {word, scope, module_.integer(kRelaxed), bits});
  };
  update(Opcode::kAtomicAnd, module_.integer(-1), module_.integer(0));
  update(Opcode::kAtomicOr, module_.integer(0), value);
}

void Memory::store(const Place& place, int64_t bytes, const Words& words) {
  if (has_view(kernel_.arrays[place.array].parameter, bytes)) return store_unit(unit_at(place, bytes, bytes), words);
  const Unit unit = unit_at(place, bytes, std::min(bytes, kWordBytes));
  if (bytes < kWordBytes) return store_into_word(unit, words[0]);
  for (int64_t i = 0; i < std::ssize(words); ++i) store_unit(word_of(unit, i), {words[i]});
}

// A pointer and a stride. Those of the widest view tell the driver that rows are aligned.
std::pair<Id, Id> Memory::matrix_rows(const Place& place, int64_t stride) {
  const ir::Array& array = kernel_.arrays[place.array];
  const int64_t unit_bytes = has_view(array.parameter, kVectorBytes) ? kVectorBytes : kWordBytes;
  return {pointer(unit_at(place, kVectorBytes, unit_bytes)),
          module_.integer(stride * byte_size(array.element) / unit_bytes)};
}

Id Memory::load_matrix(Id type, const Place& place, int64_t stride, bool by_columns) {
  const auto [first, step] = matrix_rows(place, stride);
  return module_.emit(Opcode::kCooperativeMatrixLoad, type,
                      with_visibility({first, module_.integer(by_columns ? 1 : 0), step},
                                      kernel_.arrays[place.array].parameter, kMakeVisible));
}

void Memory::store_matrix(Id matrix, const Place& place, int64_t stride) {
  const auto [first, step] = matrix_rows(place, stride);
  module_.statement(Opcode::kCooperativeMatrixStore,
                    with_visibility({first, matrix, module_.integer(0), step}, ir::kSharedMemory, kMakeAvailable));
}

// An image that is read is a sampled one, which goes through the texture cache.
Id Memory::image(int array) {
  const int index = kernel_.arrays[array].parameter;
  const ir::Parameter& parameter = kernel_.parameters[index];
  const size_t rank = image_rank(parameter.storage);
  const bool layered = parameter.storage == Storage::kTextureArray;
  const Dimension dimension = rank == 1 ? kDimensionBuffer : rank == 2 || layered ? kDimension2d : kDimension3d;
  const TexelFormat format = kernel_.arrays[array].element == ElementType::kF16 ? kRgba16f : kRgba32f;
  if (rank == 1) module_.require(parameter.written ? Capability::kImageBuffer : Capability::kSampledBuffer);
  const Id type =
      module_.type(Opcode::kTypeImage, {module_.float_type(), dimension, 0, layered ? 1U : 0U, 0,
                                        parameter.written ? 2U : 1U, parameter.written ? format : kUnknownFormat});
  Id& variable = images_[index];
  if (variable == 0) {
    variable = module_.variable(kUniformConstant, type);
    bind(variable, index);
    if (parameter.written) module_.decorate(variable, kNonReadable);
  }
  return module_.emit(Opcode::kLoad, type, {variable});
}

Id Memory::read_image(int array, const Words& coordinates) {
  constexpr uint32_t kWithLevel = 2;
  Words operands = {image(array), module_.make_vector(module_.int_type(), coordinates)};
  if (coordinates.size() > 1) operands.insert(operands.end(), {kWithLevel, module_.integer(0)});
  return module_.emit(Opcode::kImageFetch, module_.vector_type(module_.float_type(), kTexelLanes), operands);
}

void Memory::write_image(int array, const Words& coordinates, Id texel) {
  module_.statement(Opcode::kImageWrite, {image(array), module_.make_vector(module_.int_type(), coordinates), texel});
}

}  // namespace litefuse::print::spirv
