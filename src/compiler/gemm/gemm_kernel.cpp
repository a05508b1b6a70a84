// Emits the kernel of a GemmPlan. A convolution is an implicit GEMM: its K is all taps and channels in a row.

#include "compiler/codegen/kernel_frame.h"
#include "compiler/gemm/gemm_plan.h"
#include "kernels/access/dequantize.h"
#include "kernels/access/views.h"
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
        contraction_(frame_.expressions().contraction(op_, gemm_.takes_bytes ? 4 : 1)) {}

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
    const kernels::Source scales = take_column_scales();
    const kernels::Source left =
        gemm_.takes_bytes ? read_words(*gemm_.left_words) : frame_.expressions().source(gemm_.left.tensor);
    problem.left.at = [&](const Index& batch, const Index& row, const Index& k) {
      return read(left, factors(output_at(batch, row, 0), k).left, k);
    };
    problem.right.at = [&](const Index& batch, const Index& column, const Index& k) {
      return read(frame_.expressions().source(gemm_.right.tensor), factors(output_at(batch, 0, column), k).right, k);
    };
    problem.finish = [&](const Index& batch, const Index& row, const Index& column, const Value& sum) {
      const Value total = sum * scales.at(kernels::broadcast_coords({column, 0}, scales.shape));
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

  kernels::Source read_words(const StridedView& view) {
    ir::KernelBuilder& k = frame_.builder();
    const ir::Memory words = k.global(frame_.parameter_of(view.input), 0, view.element);
    const auto read = [&k, words, view](const Coords& at) {
      Index address = view.offset;
      for (size_t axis = 0; axis < at.size(); ++axis) address = address + at[axis] * view.strides[axis];
      return k.load(words, address, kernels::contains(view.shape, at));
    };
    return {view.shape, read, true};
  }

  // The right operand is then its codes alone, which fp16 holds exactly. Gives ones if it has no such scales.
  kernels::Source take_column_scales() {
    if (!gemm_.scales_columns) return {{1, 1}, [](const Coords&) { return Value(1.0F); }};
    const Op& op = group_.graph.ops[gemm_.dequantize];
    Expressions& expressions = frame_.expressions();
    expressions.set_source(op.output, kernels::unpacked(expressions.source(op.inputs[0]), gemm_.code_bits));
    return expressions.source(op.inputs[1]);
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

  Value read(const kernels::Source& operand, const Coords& at, const Index& k) const {
    const Value value = read_or(operand, at, 0);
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
