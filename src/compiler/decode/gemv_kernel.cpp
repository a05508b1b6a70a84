// Emits the kernel of a GemvPlan.

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/error.h"
#include "compiler/codegen/kernel_frame.h"
#include "compiler/decode/gemv_plan.h"
#include "kernels/access/dequantize.h"
#include "kernels/workgroup_reduce.h"

namespace litefuse::compiler {
namespace {

using ir::Index;
using ir::Value;
using ir::Values;
using kernels::Coords;
using kernels::Source;

Coords row_and_column(const Shape& shape, const Index& row, const Index& column) {
  Coords at = kernels::unflatten(row, {shape.begin(), shape.end() - 1});
  at.push_back(column);
  return at;
}

class GemvGenerator {
 public:
  GemvGenerator(const FusionGroup& group, const GemvPlan& plan, const Target& target, int64_t next_bytes)
      : group_(group),
        graph_(group.graph),
        plan_(plan),
        gemv_(plan.gemv),
        frame_("gemv_kernel", group, plan, target, next_bytes),
        k_(frame_.builder()),
        expressions_(frame_.expressions()),
        prefetches_(target.dependent_launch) {}

  ir::Kernel generate() {
    for (const PackedConstant& constant : plan_.packed_constants(group_)) frame_.bind_constant(constant);
    std::vector<kernels::GemvMatrix> matrices;
    matrices.reserve(gemv_.streams.size());
    for (const GemvStream& stream : gemv_.streams) matrices.push_back(matrix_of(stream));
    kernels::Gemv kernel(k_, plan_.config, std::move(matrices));
    kernel.issue_weight_loads();
    prefetch_small_constants();
    frame_.await_inputs();

    const kernels::Gemv::Input input = [&](int64_t row, const Index& k) {
      return expressions_.source(gemv_.input).at(row_and_column(graph_.shape(gemv_.input), row, k));
    };
    // With stand-ins for the sums, the prologue and the epilogue show their loads, which can then all start at once.
    for (const int op : gemv_.reductions) set_row_totals(graph_.ops[op].output, {1.0F});
    kernel.issue_input_loads(input);
    set_sums(kernel, Values(gemv_.streams.size(), 1.0F));
    constexpr int kEpilogueRegisters = 8;
    k_.issue_loads(std::array{result_value(kernel, group_.result())}, kEpilogueRegisters);

    for (size_t i = 0; i < gemv_.reductions.size(); ++i) reduce_rows(i);
    kernel.multiply(input);
    kernel.merge([&](const Values& sums) {
      set_sums(kernel, sums);
      for (const TensorId id : graph_.outputs) {
        if (gemv_.in_epilogue[id]) frame_.output(id)(result_at(kernel, id), std::array{result_value(kernel, id)});
      }
    });
    for (const TensorId id : graph_.outputs) {
      if (!gemv_.in_epilogue[id]) write_prologue_output(id);
    }
    return frame_.finish(plan_.resident);
  }

 private:
  kernels::GemvMatrix matrix_of(const GemvStream& stream) const {
    const int64_t offset = stream.offset;
    const auto read = [offset](const Source& source) {
      return [source, offset](const Index& column, const Index& k) { return source.at({column + offset, k}); };
    };
    if (stream.dequantize < 0) return {read(expressions_.source(graph_.ops[stream.matmul].inputs[1]))};
    const Op& op = graph_.ops[stream.dequantize];
    Source codes = kernels::unpacked(expressions_.source(op.inputs[0]), op.as<op::Dequantize>()->bits);
    if (op.inputs.size() > 2) codes = kernels::less_zero_points(codes, expressions_.source(op.inputs[2]));
    const Source scales = expressions_.source(op.inputs[1]);
    const auto scale = read({codes.shape, [scales, shape = codes.shape](const Coords& at) {
                               return scales.at(kernels::block_of(at, shape, scales.shape));
                             }});
    if (scales.shape.back() > 1) return {.code = read(codes), .block_scale = scale};
    return {.code = read(codes), .column_scale = [scale](const Index& column) { return scale(column, 0); }};
  }

  // A norm's gain and a bias would else come from DRAM after the wait.
  void prefetch_small_constants() {
    if (!prefetches_ || plan_.constant_bytes == 0) return;
    frame_.prefetch(frame_.constants(0, ElementType::kI32), 0, plan_.constant_bytes, k_.workgroup_id(),
                    std::min<int64_t>(plan_.workgroups, plan_.compute_units));
  }

  void set_row_totals(TensorId id, const Values& totals) {
    const Shape& shape = graph_.shape(id);
    const auto pick = [shape, totals](const Coords& at) {
      const Index row = kernels::flatten({at.begin(), at.end() - 1}, {shape.begin(), shape.end() - 1});
      Value total = totals[0];
      for (int64_t i = 1; i < std::ssize(totals); ++i) total = select(row < i, total, totals[i]);
      return total;
    };
    expressions_.set_source(id, {shape, pick});
  }

  // Every workgroup computes the whole reduction, which takes less time than a kernel of its own.
  void reduce_rows(size_t which) {
    const Op& op = graph_.ops[gemv_.reductions[which]];
    const kernels::Accumulation accumulation = expressions_.accumulation(op);
    const Source input = expressions_.source(op.inputs[0]);
    const int64_t run = kernels::row_run(input.shape.back());
    const int64_t runs = input.shape.back() / run;
    const int64_t rows = element_count(graph_.shape(op.output));
    Values totals(rows, kernels::identity(accumulation.reduction));
    k_.loop(ceil_div(runs, k_.threads()), kernels::kUnrolledRowPasses, totals, [&](const Index& pass) {
      const Index item = pass * k_.threads() + k_.thread_id();
      for (int64_t row = 0; row < rows; ++row) {
        Value total = totals[row];
        for (int64_t i = 0; i < run; ++i) {
          const Coords at = row_and_column(input.shape, row, clamp(item, 0, runs - 1) * run + i);
          total = kernels::combine(accumulation.reduction, total, input.at(at));
        }
        totals[row] = select(item < runs, total, totals[row]);
      }
    });
    const int subgroup_size = plan_.config.subgroup_size;
    const int64_t scratch_bytes = kernels::workgroup_reduce_bytes(kMaxGemvRows, k_.threads(), subgroup_size);
    totals = kernels::workgroup_reduce(k_, std::vector(rows, accumulation.reduction), totals,
                                       plan_.config.shared_bytes() + static_cast<int64_t>(which) * scratch_bytes,
                                       subgroup_size);
    for (int64_t row = 0; row < rows; ++row)
      totals[row] = accumulation.finish(totals[row], row_and_column(input.shape, row, 0));
    set_row_totals(op.output, totals);
  }

  // The epilogue reads each matmul at a fixed distance from the thread's column, which names the stream.
  void set_sums(const kernels::Gemv& kernel, const Values& sums) {
    for (const GemvStream& stream : gemv_.streams) {
      const auto pick = [this, sums, column = kernel.result_column(), matmul = stream.matmul](const Coords& at) {
        const Index offset = at.back() - column;
        const auto found = std::ranges::find_if(gemv_.streams, [&](const GemvStream& each) {
          return each.matmul == matmul && offset.same_as(each.offset);
        });
        ensure(found != gemv_.streams.end(), "a GEMV's epilogue reads a column that it does not compute");
        return sums[found - gemv_.streams.begin()];
      };
      const TensorId id = graph_.ops[stream.matmul].output;
      expressions_.set_source(id, {graph_.shape(id), pick});
    }
  }

  Coords result_at(const kernels::Gemv& kernel, TensorId id) const {
    return row_and_column(graph_.shape(id), kernel.result_row(), kernel.result_column());
  }

  Value result_value(const kernels::Gemv& kernel, TensorId id) const {
    return expressions_.source(id).at(result_at(kernel, id));
  }

  // All workgroups can compute it, so they share the work.
  void write_prologue_output(TensorId id) {
    const Source source = expressions_.source(id);
    const int64_t count = element_count(source.shape);
    const int64_t stride = plan_.workgroups * k_.threads();
    k_.loop(ceil_div(count, stride), 1, [&](const Index& pass) {
      const Index item = pass * stride + k_.workgroup_id() * k_.threads() + k_.thread_id();
      k_.when(item < count, [&] {
        const Coords at = kernels::unflatten(clamp(item, 0, count - 1), source.shape);
        frame_.output(id)(at, std::array{source.at(at)});
      });
    });
  }

  const FusionGroup& group_;
  const Graph& graph_;
  const GemvPlan& plan_;
  const GemvGroup& gemv_;
  KernelFrame frame_;
  ir::KernelBuilder& k_;
  Expressions& expressions_;
  bool prefetches_;
};

}  // namespace

ir::Kernel GemvPlan::generate(const FusionGroup& group, const Target& target, int64_t next_bytes) const {
  return GemvGenerator(group, *this, target, next_bytes).generate();
}

}  // namespace litefuse::compiler
