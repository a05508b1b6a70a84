#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "print/spirv/numbers.h"

namespace litefuse::print::spirv {

using Id = uint32_t;
using Words = std::vector<uint32_t>;

// Collects the sections of a module with one compute function, and numbers its results. Integer types are unsigned,
// as it is the instructions that say how to read them.
class Module {
 public:
  Id fresh() { return next_id_++; }
  void require(Capability capability) { capabilities_.insert(capability); }
  bool has(Capability capability) const { return capabilities_.contains(capability); }
  void set_mode(ExecutionMode mode, const Words& operands);
  void decorate(Id target, Decoration decoration, const Words& operands = {});
  void decorate_first_member(Id structure, Decoration decoration, const Words& operands = {});

  // Equal requests give the same type or constant.
  Id type(Opcode opcode, const Words& operands = {});
  Id bool_type() { return type(Opcode::kTypeBool); }
  Id int_type(uint32_t bits = 32);
  Id float_type(uint32_t bits = 32);
  Id vector_type(Id element, uint32_t lanes) {
    return lanes == 1 ? element : type(Opcode::kTypeVector, {element, lanes});
  }
  Id pointer_type(StorageClass storage, Id pointee) { return type(Opcode::kTypePointer, {storage, pointee}); }
  Id constant(Opcode opcode, Id type, const Words& operands = {});
  Id integer(int64_t value) { return constant(Opcode::kConstant, int_type(), {static_cast<uint32_t>(value)}); }
  Id real(float value);
  // An array or a structure that may be decorated without touching its equals.
  Id distinct_type(Opcode opcode, const Words& operands);

  Id variable(StorageClass storage, Id pointee);

  // These add to the function's body.
  void statement(Opcode opcode, const Words& operands = {});
  Id emit(Opcode opcode, Id type, const Words& operands);
  Id emit(Glsl function, Id type, const Words& operands);
  Id integer_op(Opcode opcode, Id a, Id b) { return emit(opcode, int_type(), {a, b}); }
  // One element stands for itself.
  Id make_vector(Id element, const Words& lanes);
  Id lane(Id element, Id vector, uint32_t index) { return emit(Opcode::kCompositeExtract, element, {vector, index}); }

  // The module's bytes.
  std::string finish(const std::string& entry_point);

 private:
  Id next_id_ = 1;
  Id function_ = fresh();
  Id glsl_ = fresh();
  std::set<Capability> capabilities_ = {Capability::kShader};
  std::map<ExecutionMode, Words> modes_;
  std::map<Words, Id> declared_;
  Words inputs_;
  Words resources_;
  Words decorations_;
  Words declarations_;
  Words locals_;
  Words body_;
};

}  // namespace litefuse::print::spirv
