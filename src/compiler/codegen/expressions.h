#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/fusion/fusion_group.h"
#include "kernels/access/buffer.h"
#include "kernels/accumulation.h"
#include "kernels/contraction.h"
#include "kernels/elementwise.h"

namespace litefuse::compiler {

// Gives a source for any tensor of a fusion group, by composing its ops down to the tensors that are in memory.
class Expressions {
 public:
  Expressions(const FusionGroup& group, const Arithmetic& arithmetic);

  void set_buffer(kernels::KernelBuilder& k, TensorId id, const kernels::Buffer& buffer);
  // From now on the tensor is read from there.
  void set_source(TensorId id, kernels::Source source);

  kernels::Source source(TensorId id) const;
  // The value of `root`, which follows by elementwise ops from `known`, at the same coordinates.
  ir::Value continue_from(TensorId known, const ir::Value& value, TensorId root, const kernels::Coords& at) const;

  kernels::Source winograd_transform(const Op& op) const;
  kernels::Contraction contraction(const Op& op, int64_t terms_in_word = 1) const;
  kernels::Accumulation accumulation(const Op& op) const;

 private:
  using Known = std::map<TensorId, ir::Value>;

  ir::Value evaluate(TensorId id, const kernels::Coords& at, Known& known) const;
  std::optional<ir::Value> as_fma(const Op& op, const ir::Values& inputs) const;
  bool fits_fp16(TensorId id) const;
  kernels::Accuracy accuracy_of(const Op& op) const;
  kernels::Source compose(const Op& op) const;

  const FusionGroup& group_;
  Arithmetic arithmetic_;
  std::vector<const Op*> producers_;
  std::vector<int> readers_;
  std::vector<bool> fits_fp16_;  // For each tensor, from those before it.
  mutable std::vector<std::optional<kernels::Source>> composed_;
  std::vector<std::optional<kernels::Source>> stored_;
};

}  // namespace litefuse::compiler
