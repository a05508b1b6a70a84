// Emits the kernel of a GemmPlan. A convolution is an implicit GEMM: its K is all taps and channels in a row.

#include "compiler/codegen/kernel_frame.h"
#include "compiler/gemm/gemm_plan.h"
#include "kernels/gemm/gemm.h"

namespace litefuse::compiler {
namespace {

using ir::Index;
using ir::Value;
using kernels::Coords;

class GemmGenerator {
 public:
  GemmGenerator(const FusionGroup& group, const GemmPlan& plan, const Target& target, int64_t next_bytes)
      : group_(group),
        plan_(plan),
        gemm_(*plan.gemm),
        op_(group.graph.ops[gemm_.op]),
        shape_(group.graph.shape(op_.output)),
        frame_(name(op_.attributes) + "_gemm_kernel", group, plan, target, next_bytes),
        contraction_(frame_.expressions().contraction(op_)) {}

  ir::Kernel generate() {
    kernels::GemmProblem problem;
    for (const PackedConstant& constant : plan_.packed_constants(group_)) {
      if (constant.tensor == gemm_.right.tensor && plan_.right_loader == Loader::kPacked) {
        problem.right.packed = frame_.memory_of(constant);
      } else {
        frame_.bind_constant(constant);
      }
    }
    if (plan_.left_loader == Loader::kTensorMap)
      problem.left.tensor_map = add_tensor_map(gemm_.left, plan_.config.left);
    if (plan_.right_loader == Loader::kTensorMap)
      problem.right.tensor_map = add_tensor_map(gemm_.right, plan_.config.right);
    problem.left.at = [&](const Index& batch, const Index& row, const Index& k) {
      return read(gemm_.left, factors(output_at(batch, row, 0), k).left, k);
    };
    problem.right.at = [&](const Index& batch, const Index& column, const Index& k) {
      return read(gemm_.right, factors(output_at(batch, 0, column), k).right, k);
    };
    problem.finish = [&](const Index& batch, const Index& row, const Index& column, const Value& total) {
      return frame_.expressions().continue_from(op_.output, total, group_.result(), output_at(batch, row, column));
    };
    const kernels::Sink sink = frame_.output(group_.result());
    problem.store = [&](const Index& batch, const Index& row, const Index& column, std::span<const Value> lanes) {
      const Value is_own = gemm_.batches == GemmBatches::kGroups ? column < gemm_.size.n : Value::boolean(true);
      frame_.builder().when(is_own, [&] { sink(output_at(batch, row, column), lanes); });
    };
    kernels::gemm(frame_.builder(), plan_.config, problem, [&] { frame_.await_inputs(); });
    return frame_.finish(plan_.launch_bound);
  }

 private:
  int add_tensor_map(const GemmOperandSource& operand, const kernels::TileFormat& format) {
    ir::TensorMap map = *plan_.tensor_map(operand, format);
    map.parameter = frame_.parameter_of(operand.view->input);
    return frame_.builder().add_tensor_map(std::move(map));
  }

  // Rows beyond the last lie outside the result.
  Coords output_at(const Index& batch, const Index& row, const Index& column) const {
    const bool has_leading_axes = gemm_.batches == GemmBatches::kLeadingAxes;
    Coords at = kernels::unflatten(has_leading_axes ? batch : row,
                                   Shape(shape_.begin(), shape_.end() - (has_leading_axes ? 2 : 1)));
    if (has_leading_axes) at.push_back(row);
    at.push_back(gemm_.batches == GemmBatches::kGroups ? batch * gemm_.size.n + column : column);
    return at;
  }

  // What pads the last K tile lies beyond the last tap's channels.
  kernels::Factors factors(const Coords& output, const Index& k) const {
    const kernels::GemmConfig& config = plan_.config;
    const int64_t channels = contraction_.k_extent;
    const Index tap = clamp(k / channels, 0, element_count(contraction_.window) - 1);
    const bool is_padded = config.split_k * config.pipeline.steps * config.left.k > config.size.k;
    return contraction_.factors(output, kernels::unflatten(tap, contraction_.window),
                                is_padded ? k - tap * channels : k % channels);
  }

  Value read(const GemmOperandSource& operand, const Coords& at, const Index& k) {
    const Value value = read_or(frame_.expressions().source(operand.tensor), at, 0);
    // Beyond a group's channels lie those of the next.
    return gemm_.batches == GemmBatches::kGroups ? select(k < gemm_.size.k, value, 0.0F) : value;
  }

  const FusionGroup& group_;
  const GemmPlan& plan_;
  const GemmGroup& gemm_;
  const Op& op_;
  const Shape& shape_;
  KernelFrame frame_;
  kernels::Contraction contraction_;
};

}  // namespace

ir::Kernel GemmPlan::generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const {
  return GemmGenerator(group, *this, target, next_bytes).generate();
}

}  // namespace litefuse::compiler
