#include "print/spirv/module.h"

#include <array>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

namespace litefuse::print::spirv {
namespace {

constexpr uint32_t kMagic = 0x07230203;
constexpr uint32_t kVersion13 = 0x10300;
constexpr uint32_t kVersion14 = 0x10400;
constexpr uint32_t kComputeModel = 5;
constexpr uint32_t kLogicalAddressing = 0;
constexpr uint32_t kGlslMemory = 1;
constexpr uint32_t kVulkanMemory = 3;

constexpr auto kExtensions = std::to_array<std::pair<spv::Capability, std::string_view>>({
    {spv::CapabilityWorkgroupMemoryExplicitLayoutKHR, "SPV_KHR_workgroup_memory_explicit_layout"},
    {spv::CapabilityStorageBuffer8BitAccess, "SPV_KHR_8bit_storage"},
    {spv::CapabilityDenormPreserve, "SPV_KHR_float_controls"},
    {spv::CapabilitySignedZeroInfNanPreserve, "SPV_KHR_float_controls"},
    {spv::CapabilityRoundingModeRTE, "SPV_KHR_float_controls"},
    {spv::CapabilityVulkanMemoryModel, "SPV_KHR_vulkan_memory_model"},
    {spv::CapabilityDotProduct, "SPV_KHR_integer_dot_product"},
    {kCapabilityCooperativeMatrix, "SPV_KHR_cooperative_matrix"},
});

void extend(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

void append(Words& section, spv::Op opcode, std::initializer_list<uint32_t> first, const Words& rest = {}) {
  section.push_back(static_cast<uint32_t>(1 + first.size() + rest.size()) << 16U | static_cast<uint32_t>(opcode));
  section.insert(section.end(), first);
  extend(section, rest);
}

Words text(std::string_view letters) {
  Words words(letters.size() / 4 + 1);
  std::memcpy(words.data(), letters.data(), letters.size());
  return words;
}

}  // namespace

void Module::set_mode(spv::ExecutionMode mode, const Words& operands) { modes_[mode] = operands; }

void Module::decorate(Id target, spv::Decoration decoration, const Words& operands) {
  append(decorations_, spv::OpDecorate, {target, decoration}, operands);
}

void Module::decorate_first_member(Id structure, spv::Decoration decoration, const Words& operands) {
  append(decorations_, spv::OpMemberDecorate, {structure, 0, decoration}, operands);
}

Id Module::type(spv::Op opcode, const Words& operands) {
  Words key;
  append(key, opcode, {}, operands);
  Id& id = declared_[key];
  if (id == 0) id = distinct_type(opcode, operands);
  return id;
}

Id Module::distinct_type(spv::Op opcode, const Words& operands) {
  const Id id = fresh();
  append(declarations_, opcode, {id}, operands);
  return id;
}

Id Module::int_type(uint32_t bits) {
  if (bits != 32) require(bits == 64 ? spv::CapabilityInt64 : bits == 16 ? spv::CapabilityInt16 : spv::CapabilityInt8);
  return type(spv::OpTypeInt, {bits, 0});
}

Id Module::float_type(uint32_t bits) {
  if (bits == 16) require(spv::CapabilityFloat16);
  return type(spv::OpTypeFloat, {bits});
}

Id Module::constant(spv::Op opcode, Id type, const Words& operands) {
  Words key;
  append(key, opcode, {type}, operands);
  Id& id = declared_[key];
  if (id == 0) {
    id = fresh();
    append(declarations_, opcode, {type, id}, operands);
  }
  return id;
}

Id Module::real(float value) { return constant(spv::OpConstant, float_type(), {std::bit_cast<uint32_t>(value)}); }

Id Module::variable(spv::StorageClass storage, Id pointee) {
  const Id pointer = pointer_type(storage, pointee);
  const Id id = fresh();
  append(storage == spv::StorageClassFunction ? locals_ : declarations_, spv::OpVariable, {pointer, id, storage});
  if (storage != spv::StorageClassFunction) (storage == spv::StorageClassInput ? inputs_ : resources_).push_back(id);
  return id;
}

void Module::statement(spv::Op opcode, const Words& operands) { append(body_, opcode, {}, operands); }

Id Module::emit(spv::Op opcode, Id type, const Words& operands) {
  const Id id = fresh();
  append(body_, opcode, {type, id}, operands);
  return id;
}

Id Module::emit(GLSLstd450 function, Id type, const Words& operands) {
  const Id id = fresh();
  append(body_, spv::OpExtInst, {type, id, glsl_, static_cast<uint32_t>(function)}, operands);
  return id;
}

Id Module::make_vector(Id element, const Words& lanes) {
  if (lanes.size() == 1) return lanes[0];
  return emit(spv::OpCompositeConstruct, vector_type(element, static_cast<uint32_t>(lanes.size())), lanes);
}

std::string Module::finish(const std::string& entry_point) {
  const Id nothing = type(spv::OpTypeVoid);
  const Id signature = type(spv::OpTypeFunction, {nothing});
  const Id first_block = fresh();
  const uint32_t version = has(spv::CapabilityWorkgroupMemoryExplicitLayoutKHR) ? kVersion14 : kVersion13;

  Words words = {kMagic, version, 0, next_id_, 0};
  for (const spv::Capability capability : capabilities_) {
    append(words, spv::OpCapability, {static_cast<uint32_t>(capability)});
  }
  std::set<std::string_view> named;
  for (const auto& [capability, extension] : kExtensions) {
    if (has(capability) && named.insert(extension).second) append(words, spv::OpExtension, {}, text(extension));
  }
  append(words, spv::OpExtInstImport, {glsl_}, text("GLSL.std.450"));
  append(words, spv::OpMemoryModel,
         {kLogicalAddressing, has(spv::CapabilityVulkanMemoryModel) ? kVulkanMemory : kGlslMemory});
  Words interface = text(entry_point);
  extend(interface, inputs_);
  if (version == kVersion14) extend(interface, resources_);
  append(words, spv::OpEntryPoint, {kComputeModel, function_}, interface);
  for (const auto& [mode, operands] : modes_) append(words, spv::OpExecutionMode, {function_, mode}, operands);
  extend(words, decorations_);
  extend(words, declarations_);
  append(words, spv::OpFunction, {nothing, function_, 0, signature});
  append(words, spv::OpLabel, {first_block});
  extend(words, locals_);
  extend(words, body_);
  append(words, spv::OpReturn, {});
  append(words, spv::OpFunctionEnd, {});
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
}

}  // namespace litefuse::print::spirv
