#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/codegen/expressions.h"
#include "compiler/strategy/strategy.h"
#include "kernels/access/image.h"

namespace litefuse::compiler {

// What the kernels of all strategies have around their algorithm: the parameters, in the order that KernelPlan
// promises, a source for every tensor, and the wait for earlier kernels.
class KernelFrame {
 public:
  // The group, the plan and the target must outlive it.
  KernelFrame(std::string name, const FusionGroup& group, const KernelPlan& plan, const Target& target,
              int64_t next_bytes);

  ir::KernelBuilder& builder() { return k_; }
  Expressions& expressions() { return expressions_; }

  // Of an input that is a buffer.
  int parameter_of(TensorId input) const;
  // The block of constants, from an offset in bytes.
  ir::Memory constants(int64_t offset, ElementType element) { return k_.global(constants_, offset, element); }
  // A constant in the block, or in its own buffer.
  ir::Memory memory_of(const PackedConstant& constant);
  // From now on, expressions read this row-major constant from there.
  void bind_constant(const PackedConstant& constant);
  // Stores the elements that `owns` accepts, or all.
  kernels::Sink output(TensorId id, std::function<ir::Value(const kernels::Coords&)> owns = nullptr);

  // Brings `bytes` from the word `first` on into the cache. `readers` workgroups share the work.
  void prefetch(const ir::Memory& words, const ir::Index& first, int64_t bytes, const ir::Index& reader,
                int64_t readers);
  // All threads call it, before they first touch an input or an output.
  void await_inputs();

  // Legalizes the kernel for the target.
  ir::Kernel finish(int resident_workgroups);

 private:
  kernels::Buffer declare_buffer(TensorId id, bool written);

  const FusionGroup& group_;
  const KernelPlan& plan_;
  const Target& target_;
  int64_t next_bytes_;
  ir::KernelBuilder k_;
  Expressions expressions_;
  int constants_ = -1;
  int next_weights_ = -1;
  std::map<TensorId, int> shared_parameters_;
  std::map<TensorId, kernels::Buffer> output_buffers_;
  std::map<TensorId, kernels::Image> output_images_;
};

// Whether the target can bind the group's inputs, outputs and shared constants, a block of constants, and so many more
// images.
bool fits_bindings(const FusionGroup& group, const Target& target, bool has_constants, int64_t constant_images = 0);

}  // namespace litefuse::compiler
