#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel.h"

namespace litefuse::print {

// How a language writes an operation. In the patterns, {0}, {1} and {2} stand for the operands.
struct Spelling {
  ir::Op op;
  std::string_view pattern;
  std::string_view integer_pattern;  // For integer results, where that differs.
  std::string_view helper;           // A definition that the pattern needs.
};

// The spellings in which the C-like languages differ.
struct Vocabulary {
  std::string_view int64;
  std::string_view uint64;
  std::string_view float_from_bits;
  std::vector<Spelling> spellings;
  std::string_view half = "half";  // A dialect without such a type overrides `half_expression`.
};

// An index, taken apart so that its constant can become the immediate of an instruction.
struct SplitIndex {
  int base = -1;  // A result, or -1 for none.
  int64_t constant = 0;
};

// Prints what the C-like languages share: constants, arithmetic, variables and control flow.
// A dialect adds its vocabulary, memory accesses, subgroup operations and the kernel's frame.
class CPrinter {
 public:
  CPrinter(const ir::Kernel& kernel, const Vocabulary& vocabulary);
  CPrinter(const CPrinter&) = delete;
  CPrinter& operator=(const CPrinter&) = delete;
  virtual ~CPrinter() = default;

  std::string print();

 protected:
  // The whole text, given the definitions of the helpers in use and the kernel's statements.
  virtual std::string frame(const std::string& helpers, const std::string& statements) = 0;
  // One line, or none, for an instruction that neither the core nor the vocabulary spells.
  virtual std::string statement(const ir::Instruction& instruction) = 0;
  // For fp16 arithmetic, and casts to and from fp16: an expression, or nothing if C's operators serve.
  virtual std::string half_expression(const ir::Instruction& /*instruction*/) { return ""; }
  // An expression for an op that the target spells in a way of its own, or nothing.
  virtual std::string target_expression(const ir::Instruction& /*instruction*/) { return ""; }
  // Opens a loop.
  virtual std::string loop_head(const ir::Instruction& loop) const;
  virtual std::string fragment_type(const ir::Type& type) const;

  const ir::Kernel& kernel() const { return kernel_; }
  const ir::Instruction& definition(int result) const { return *definitions_[result]; }
  ElementType element_of(const ir::Instruction& access) const { return kernel_.arrays[access.array].element; }
  bool is_array_used(size_t array) const { return used_arrays_[array]; }
  SplitIndex split_index(int result) const;

  // These three also note the use: what nothing uses is not printed.
  std::string value(int result);
  std::string array_name(int array);
  void use_helper(std::string_view text);

  static std::string result_name(const ir::Instruction& instruction);
  std::string scalar_type(ElementType element) const;
  std::string define(const ir::Instruction& instruction, std::string_view expression) const;

 private:
  void survey(const std::vector<ir::Instruction>& block);
  void print_backwards(const std::vector<ir::Instruction>& block, size_t depth);
  std::string simple_statement(const ir::Instruction& instruction);
  std::string spell(const Spelling& spelling, const ir::Instruction& instruction);
  std::string cast(const ir::Instruction& instruction);
  std::string literal(const ir::Instruction& constant) const;
  std::string type_name(const ir::Type& type) const;

  const ir::Kernel& kernel_;
  const Vocabulary& vocabulary_;
  std::vector<const ir::Instruction*> definitions_;
  std::vector<bool> from_data_;
  std::vector<bool> used_results_;
  std::vector<bool> used_arrays_;
  std::vector<std::string> helpers_;
  std::vector<std::string> reversed_lines_;
};

}  // namespace litefuse::print
