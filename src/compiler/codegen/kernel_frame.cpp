#include "compiler/codegen/kernel_frame.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "ir/legalize/legalize.h"
#include "kernels/stages/simt_stage.h"

namespace litefuse::compiler {

KernelFrame::KernelFrame(std::string name, const FusionGroup& group, const KernelPlan& plan, const Target& target,
                         int64_t next_bytes)
    : group_(group),
      plan_(plan),
      target_(target),
      next_bytes_(next_bytes),
      k_(std::move(name), plan.threads, plan.workgroups),
      expressions_(group, target.arithmetic) {
  const Graph& graph = group.graph;
  for (const TensorId id : graph.inputs) {
    if (const std::optional<ImageLayout>& image = group.locations[id].image) {
      expressions_.set_source(id, read_image(k_, kernels::declare_image(k_, target, {}, graph.shape(id), *image)));
    } else {
      expressions_.set_buffer(k_, id, declare_buffer(id, false));
    }
  }
  for (const TensorId id : graph.outputs) {
    if (const std::optional<ImageLayout>& image = group.locations[id].image) {
      output_images_.emplace(id, kernels::declare_image(k_, target, {.written = true}, graph.shape(id), *image));
    } else {
      output_buffers_.emplace(id, declare_buffer(id, true));
    }
  }
  for (const TensorId id : group.shared_constants()) shared_parameters_[id] = k_.add_parameter({.constant = true});
  if (plan.constant_bytes > 0) constants_ = k_.add_parameter({.constant = true, .constant_space = plan.constant_space});
}

kernels::Buffer KernelFrame::declare_buffer(TensorId id, bool written) {
  const StorageLocation& location = group_.locations[id];
  return {k_.global(k_.add_parameter({.written = written}), 0, location.element), group_.graph.shape(id),
          location.embeddings};
}

int KernelFrame::parameter_of(TensorId input) const {
  return static_cast<int>(std::ranges::find(group_.graph.inputs, input) - group_.graph.inputs.begin());
}

ir::Memory KernelFrame::memory_of(const PackedConstant& constant) {
  const auto shared = shared_parameters_.find(constant.tensor);
  return shared == shared_parameters_.end() ? constants(constant.offset, constant.element)
                                            : k_.global(shared->second, 0, constant.element);
}

void KernelFrame::bind_constant(const PackedConstant& constant) {
  expressions_.set_buffer(k_, constant.tensor, {memory_of(constant), constant.shape});
}

kernels::Sink KernelFrame::output(TensorId id, std::function<ir::Value(const kernels::Coords&)> owns) {
  if (!owns) owns = [](const kernels::Coords&) { return ir::Value::boolean(true); };
  if (output_images_.contains(id)) return write_image(k_, output_images_.at(id), std::move(owns));
  return write_buffer(k_, output_buffers_.at(id), std::move(owns));
}

void KernelFrame::prefetch(const ir::Memory& words, const ir::Index& first, int64_t bytes, const ir::Index& reader,
                           int64_t readers) {
  constexpr int64_t kCacheLineBytes = 128;
  const int64_t lines = ceil_div(bytes, kCacheLineBytes);
  const int64_t share = ceil_div(lines, readers);
  kernels::for_each_item(k_, share, 1, [&](const ir::Index& item) {
    k_.prefetch(words, first + clamp(reader * share + item, 0, lines - 1) * (kCacheLineBytes / 4));
  });
}

void KernelFrame::await_inputs() {
  if (!target_.dependent_launch) return;
  if (next_bytes_ > 0) {
    if (next_weights_ < 0) next_weights_ = k_.add_parameter({.constant = true});
    prefetch(k_.global(next_weights_, 0, ElementType::kI32), 0, next_bytes_, k_.workgroup_id(), plan_.workgroups);
  }
  k_.await_inputs();
  // Any sooner, and many kernels would pile up and spread their workgroups unevenly over the device.
  k_.release_dependents();
}

ir::Kernel KernelFrame::finish(int resident_workgroups) {
  ir::Kernel kernel = k_.finish(target_.subgroup_size);
  kernel.resident_workgroups = resident_workgroups;
  ir::legalize(kernel, target_);
  return kernel;
}

bool fits_bindings(const FusionGroup& group, const Target& target, bool has_constants, int64_t constant_images) {
  const Graph& graph = group.graph;
  const auto is_image = [&](TensorId id) { return group.locations[id].image.has_value(); };
  const auto written = std::ranges::count_if(graph.outputs, is_image);
  const auto read = std::ranges::count_if(graph.inputs, is_image);
  const auto buffers = std::ssize(graph.inputs) + std::ssize(graph.outputs) - read - written +
                       std::ranges::count_if(group.locations, &StorageLocation::is_shared) + (has_constants ? 1 : 0);
  return written <= target.max_written_images && read + constant_images <= target.max_images &&
         buffers <= target.max_buffers;
}

}  // namespace litefuse::compiler
