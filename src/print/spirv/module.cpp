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

constexpr auto kExtensions = std::to_array<std::pair<Capability, std::string_view>>({
    {Capability::kWorkgroupLayout, "SPV_KHR_workgroup_memory_explicit_layout"},
    {Capability::kStorageBuffer8Bit, "SPV_KHR_8bit_storage"},
    {Capability::kDenormPreserve, "SPV_KHR_float_controls"},
    {Capability::kSignedZeroInfNanPreserve, "SPV_KHR_float_controls"},
    {Capability::kRoundingModeRte, "SPV_KHR_float_controls"},
    {Capability::kVulkanMemoryModel, "SPV_KHR_vulkan_memory_model"},
    {Capability::kCooperativeMatrix, "SPV_KHR_cooperative_matrix"},
});

void extend(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

void append(Words& section, Opcode opcode, std::initializer_list<uint32_t> first, const Words& rest = {}) {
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

void Module::set_mode(ExecutionMode mode, const Words& operands) { modes_[mode] = operands; }

void Module::decorate(Id target, Decoration decoration, const Words& operands) {
  append(decorations_, Opcode::kDecorate, {target, decoration}, operands);
}

void Module::decorate_first_member(Id structure, Decoration decoration, const Words& operands) {
  append(decorations_, Opcode::kMemberDecorate, {structure, 0, decoration}, operands);
}

Id Module::type(Opcode opcode, const Words& operands) {
  Words key;
  append(key, opcode, {}, operands);
  Id& id = declared_[key];
  if (id == 0) id = distinct_type(opcode, operands);
  return id;
}

Id Module::distinct_type(Opcode opcode, const Words& operands) {
  const Id id = fresh();
  append(declarations_, opcode, {id}, operands);
  return id;
}

Id Module::int_type(uint32_t bits) {
  if (bits != 32) require(bits == 64 ? Capability::kInt64 : bits == 16 ? Capability::kInt16 : Capability::kInt8);
  return type(Opcode::kTypeInt, {bits, 0});
}

Id Module::float_type(uint32_t bits) {
  if (bits == 16) require(Capability::kFloat16);
  return type(Opcode::kTypeFloat, {bits});
}

Id Module::constant(Opcode opcode, Id type, const Words& operands) {
  Words key;
  append(key, opcode, {type}, operands);
  Id& id = declared_[key];
  if (id == 0) {
    id = fresh();
    append(declarations_, opcode, {type, id}, operands);
  }
  return id;
}

Id Module::real(float value) { return constant(Opcode::kConstant, float_type(), {std::bit_cast<uint32_t>(value)}); }

Id Module::variable(StorageClass storage, Id pointee) {
  const Id pointer = pointer_type(storage, pointee);
  const Id id = fresh();
  append(storage == kFunction ? locals_ : declarations_, Opcode::kVariable, {pointer, id, storage});
  if (storage != kFunction) (storage == kInput ? inputs_ : resources_).push_back(id);
  return id;
}

void Module::statement(Opcode opcode, const Words& operands) { append(body_, opcode, {}, operands); }

Id Module::emit(Opcode opcode, Id type, const Words& operands) {
  const Id id = fresh();
  append(body_, opcode, {type, id}, operands);
  return id;
}

Id Module::emit(Glsl function, Id type, const Words& operands) {
  const Id id = fresh();
  append(body_, Opcode::kExtInst, {type, id, glsl_, static_cast<uint32_t>(function)}, operands);
  return id;
}

Id Module::make_vector(Id element, const Words& lanes) {
  if (lanes.size() == 1) return lanes[0];
  return emit(Opcode::kCompositeConstruct, vector_type(element, static_cast<uint32_t>(lanes.size())), lanes);
}

std::string Module::finish(const std::string& entry_point) {
  const Id nothing = type(Opcode::kTypeVoid);
  const Id signature = type(Opcode::kTypeFunction, {nothing});
  const Id first_block = fresh();
  const uint32_t version = has(Capability::kWorkgroupLayout) ? kVersion14 : kVersion13;

  Words words = {kMagic, version, 0, next_id_, 0};
  for (const Capability capability : capabilities_) {
    append(words, Opcode::kCapability, {static_cast<uint32_t>(capability)});
  }
  std::set<std::string_view> named;
  for (const auto& [capability, extension] : kExtensions) {
    if (has(capability) && named.insert(extension).second) append(words, Opcode::kExtension, {}, text(extension));
  }
  append(words, Opcode::kExtInstImport, {glsl_}, text("GLSL.std.450"));
  append(words, Opcode::kMemoryModel,
         {kLogicalAddressing, has(Capability::kVulkanMemoryModel) ? kVulkanMemory : kGlslMemory});
  Words interface = text(entry_point);
  extend(interface, inputs_);
  if (version == kVersion14) extend(interface, resources_);
  append(words, Opcode::kEntryPoint, {kComputeModel, function_}, interface);
  for (const auto& [mode, operands] : modes_) append(words, Opcode::kExecutionMode, {function_, mode}, operands);
  extend(words, decorations_);
  extend(words, declarations_);
  append(words, Opcode::kFunction, {nothing, function_, 0, signature});
  append(words, Opcode::kLabel, {first_block});
  extend(words, locals_);
  extend(words, body_);
  append(words, Opcode::kReturn, {});
  append(words, Opcode::kFunctionEnd, {});
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
}

}  // namespace litefuse::print::spirv
