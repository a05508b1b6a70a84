#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "print/spirv/khronos.h"

namespace litefuse::print::spirv {

using Id = uint32_t;
using Words = std::vector<uint32_t>;

// Collects the sections of a module with one compute function, and numbers its results. Integer types are unsigned,
// as it is the instructions that say how to read them.
class Module {
 public:
  Id fresh() { return next_id_++; }
  void require(spv::Capability capability) { capabilities_.insert(capability); }
  bool has(spv::Capability capability) const { return capabilities_.contains(capability); }
  void set_mode(spv::ExecutionMode mode, const Words& operands);
  void decorate(Id target, spv::Decoration decoration, const Words& operands = {});
  void decorate_first_member(Id structure, spv::Decoration decoration, const Words& operands = {});

  // Equal requests give the same type or constant.
  Id type(spv::Op opcode, const Words& operands = {});
  Id bool_type() { return type(spv::OpTypeBool); }
  Id int_type(uint32_t bits = 32);
  Id float_type(uint32_t bits = 32);
  Id vector_type(Id element, uint32_t lanes) {
    return lanes == 1 ? element : type(spv::OpTypeVector, {element, lanes});
  }
  Id pointer_type(spv::StorageClass storage, Id pointee) { return type(spv::OpTypePointer, {storage, pointee}); }
  Id constant(spv::Op opcode, Id type, const Words& operands = {});
  Id integer(int64_t value) { return constant(spv::OpConstant, int_type(), {static_cast<uint32_t>(value)}); }
  Id real(float value);
  // An array or a structure that may be decorated without touching its equals.
  Id distinct_type(spv::Op opcode, const Words& operands);

  Id variable(spv::StorageClass storage, Id pointee);

  // These add to the function's body.
  void statement(spv::Op opcode, const Words& operands = {});
  Id emit(spv::Op opcode, Id type, const Words& operands);
  Id emit(GLSLstd450 function, Id type, const Words& operands);
  Id integer_op(spv::Op opcode, Id a, Id b) { return emit(opcode, int_type(), {a, b}); }
  // One element stands for itself.
  Id make_vector(Id element, const Words& lanes);
  Id lane(Id element, Id vector, uint32_t index) { return emit(spv::OpCompositeExtract, element, {vector, index}); }

  // The module's bytes.
  std::string finish(const std::string& entry_point);

 private:
  Id next_id_ = 1;
  Id function_ = fresh();
  Id glsl_ = fresh();
  std::set<spv::Capability> capabilities_ = {spv::CapabilityShader};
  std::map<spv::ExecutionMode, Words> modes_;
  std::map<Words, Id> declared_;
  Words inputs_;
  Words resources_;
  Words decorations_;
  Words declarations_;
  Words locals_;
  Words body_;
};

}  // namespace litefuse::print::spirv
