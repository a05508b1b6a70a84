#include "compiler/memory/layout.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "compiler/fusion/op_kinds.h"
#include "graph/sharing.h"

namespace litefuse::compiler {
namespace {

constexpr int kLongestChainOfViews = 32;  // A longer one is computed.

constexpr int kMinBindingsToShare = 12;  // With fewer, all of a kernel's constants must lie in its one block.

class LayoutPlanner {
 public:
  LayoutPlanner(Graph& graph, const Target& target, const ImageSupport* images) : graph_(graph), images_(images) {
    layout_.max_bindings = images != nullptr ? std::min(target.max_buffers, target.max_images + 1) : target.max_buffers;
    layout_.max_outputs = images != nullptr ? target.max_written_images : target.max_buffers;
    can_share_ = target.max_buffers >= kMinBindingsToShare;
    narrow_concatenations();
    index_ops();
  }

  void isolate_io() {
    std::vector<Op> ops = std::exchange(graph_.ops, {});
    const auto add_copy = [&](TensorId id) {
      return *layout_.isolated.insert(graph_.add_op(op::Reshape{graph_.shape(id)}, {id})).first;
    };
    for (const TensorId input : graph_.inputs) {
      const TensorId copy = add_copy(input);
      for (Op& op : ops) std::ranges::replace(op.inputs, input, copy);
    }
    graph_.ops.insert(graph_.ops.end(), ops.begin(), ops.end());
    for (TensorId& output : graph_.outputs) output = add_copy(output);
    index_ops();
  }

  Layout plan(bool fp16_mode, const std::vector<Alias>& aliases) {
    const std::set<TensorId> updated_in_place = prepare_aliases(aliases);
    claim_outputs();
    decide_views();
    layout_.ranges = find_ranges(graph_, fp16_mode);
    layout_.stores_fp16 = fp16_mode || std::ranges::count(layout_.ranges, Range::kHalf) > 0;
    find_locations();
    choose_elements();
    if (can_share_) choose_shared_constants();
    for (const Alias& alias : aliases) {
      const TensorId input = graph_.inputs[alias.input];
      const TensorId root = layout_.output_roots[alias.output];
      if (root < 0) continue;
      layout_.aliases[root] = input;
      layout_.locations[root].in_place = updated_in_place.contains(input);
      for (StorageLocation& location : layout_.locations) {
        if (alias.fp16 && (location.root == root || location.root == input)) location.element = ElementType::kF16;
      }
    }
    if (images_ != nullptr) choose_images();
    return layout_;
  }

 private:
  // Nests concatenations that have more inputs than a kernel can bind.
  void narrow_concatenations() {
    const int max_inputs = layout_.max_bindings - 1;
    for (Op& op : std::exchange(graph_.ops, {})) {
      while (op.as<op::Concat>() != nullptr && std::ssize(op.inputs) > max_inputs) {
        const TensorId head =
            graph_.add_op(op.attributes, {op.inputs.begin(), op.inputs.begin() + max_inputs}, op.origin);
        op.inputs.erase(op.inputs.begin() + 1, op.inputs.begin() + max_inputs);
        op.inputs[0] = head;
      }
      graph_.ops.push_back(std::move(op));
    }
  }

  void index_ops() {
    layout_.producers.assign(graph_.tensors.size(), -1);
    for (size_t i = 0; i < graph_.ops.size(); ++i) layout_.producers[graph_.ops[i].output] = static_cast<int>(i);
  }

  // A reshape has the same elements in the same order as its input.
  TensorId before_reshapes(TensorId id) const {
    while (layout_.producers[id] >= 0 && !layout_.isolated.contains(id) &&
           graph_.ops[layout_.producers[id]].as<op::Reshape>() != nullptr) {
      id = graph_.ops[layout_.producers[id]].inputs[0];
    }
    return id;
  }

  // Whether the output is an UpdateSlice of the input, and nothing else needs the input or the output's buffer.
  bool can_update_in_place(TensorId input, TensorId output, const std::vector<int>& uses) const {
    const TensorId root = before_reshapes(output);
    const int producer = layout_.producers[root];
    if (producer < 0 || graph_.ops[producer].as<op::UpdateSlice>() == nullptr) return false;
    if (std::ranges::count(graph_.outputs, root, [&](TensorId id) { return before_reshapes(id); }) > 1) return false;
    TensorId id = graph_.ops[producer].inputs[0];
    while (uses[id] == 1 && id != before_reshapes(id)) id = graph_.ops[layout_.producers[id]].inputs[0];
    return id == input && uses[id] == 1;
  }

  // Returns the inputs that are updated in place. Each other one is first copied, so that its output can overwrite it.
  std::set<TensorId> prepare_aliases(const std::vector<Alias>& aliases) {
    std::vector<int> uses(graph_.tensors.size());
    for (const TensorId id : graph_.outputs) ++uses[id];
    for (const Op& op : graph_.ops) {
      for (const TensorId id : op.inputs) ++uses[id];
    }
    std::set<TensorId> in_place;
    for (const Alias& alias : aliases) {
      const TensorId input = graph_.inputs[alias.input];
      if (can_update_in_place(input, graph_.outputs[alias.output], uses)) in_place.insert(input);
    }
    std::vector<Op> ops = std::exchange(graph_.ops, {});
    for (const Alias& alias : aliases) {
      const TensorId input = graph_.inputs[alias.input];
      if (in_place.contains(input) || uses[input] == 0 || element_count(graph_.shape(input)) == 0) continue;
      const TensorId copy = graph_.add_op(op::Reshape{graph_.shape(input)}, {input});
      for (Op& op : ops) std::ranges::replace(op.inputs, input, copy);
      std::ranges::replace(graph_.outputs, input, copy);
      layout_.isolated.insert(copy);
      layout_.input_copies.push_back(copy);
      claimed_.insert(copy);
    }
    graph_.ops.insert(graph_.ops.end(), ops.begin(), ops.end());
    index_ops();
    return in_place;
  }

  void choose_shared_constants() {
    for (const Op& op : graph_.ops) {
      const bool is_packed = op.as<op::Dequantize>() != nullptr;
      for (const TensorId id : op.inputs) {
        const Tensor& tensor = graph_.tensors[id];
        if (!tensor.constant || element_count(tensor.shape) == 1) continue;
        if (!is_packed && !is_large_weights(graph_.sharing, tensor.shape)) continue;
        StorageLocation& location = layout_.locations[id];
        location.is_shared = true;
        // As in a kernel's block, only weights and tables are rounded.
        if (!is_contraction(op) && op.as<op::Gather>() == nullptr) location.element = tensor.type;
        if (tensor.constant->holds_fp16_values()) location.element = ElementType::kF16;
      }
    }
  }

  void claim_outputs() {
    for (const TensorId output : graph_.outputs) {
      TensorId root = element_count(graph_.shape(output)) == 0 ? -1 : before_reshapes(output);
      if (root >= 0 && (layout_.producers[root] < 0 || claimed_.contains(root))) {
        root = graph_.add_op(op::Reshape{graph_.shape(root)}, {root});
      }
      claimed_.insert(root);
      layout_.output_roots.push_back(root);
    }
    index_ops();
  }

  bool try_to_place(const Op& concat) {
    // Several kernels cannot share the texels of an image.
    if (images_ != nullptr && !claimed_.contains(concat.output)) return false;
    std::set<TensorId> parts;
    for (const TensorId input : concat.inputs) {
      const TensorId part = before_reshapes(input);
      const int producer = layout_.producers[part];
      if (producer < 0 || !(layout_.computed[producer] || layout_.placed[producer])) return false;
      if (claimed_.contains(part) || !parts.insert(part).second) return false;
    }
    claimed_.merge(parts);
    return true;
  }

  // Materializes views until one kernel can bind all that the op reads, and its output.
  void limit_reads(const Op& op) {
    int buffers = 1;
    for (const TensorId id : op.inputs) buffers += layout_.reads[id];
    for (const TensorId id : op.inputs) {
      if (buffers <= std::min(kMaxBuffers, layout_.max_bindings) || layout_.reads[id] == 1) continue;
      buffers -= std::exchange(layout_.reads[id], 1) - 1;
      layout_.computed[layout_.producers[id]] = true;
    }
  }

  void decide_views() {
    layout_.computed.resize(graph_.ops.size());
    layout_.placed.resize(graph_.ops.size());
    std::vector<int>& reads = layout_.reads;
    reads.assign(graph_.tensors.size(), 1);
    std::vector<int> chain(graph_.tensors.size(), 0);
    for (size_t i = 0; i < graph_.ops.size(); ++i) {
      const Op& op = graph_.ops[i];
      layout_.placed[i] = op.as<op::Concat>() != nullptr && try_to_place(op);
      if (layout_.placed[i]) continue;
      limit_reads(op);
      int all_reads = 0;
      int longest = 0;
      for (const TensorId id : op.inputs) {
        all_reads += reads[id];
        longest = std::max(longest, chain[id] + 1);
      }
      layout_.computed[i] = !is_view(op) || claimed_.contains(op.output) || layout_.isolated.contains(op.output) ||
                            all_reads > kMaxReadsInAView || longest > kLongestChainOfViews;
      if (layout_.computed[i]) continue;
      reads[op.output] = all_reads;
      chain[op.output] = longest;
    }
  }

  void find_locations() {
    layout_.locations.resize(graph_.tensors.size());
    for (size_t id = 0; id < layout_.locations.size(); ++id) layout_.locations[id].root = static_cast<TensorId>(id);
    for (size_t i = graph_.ops.size(); i-- > 0;) {
      if (!layout_.placed[i]) continue;
      const Op& concat = graph_.ops[i];
      const int64_t axis = concat.as<op::Concat>()->axis;
      const int64_t inner = dense_strides(graph_.shape(concat.output))[axis];
      Embedding embedding{.stride = graph_.shape(concat.output)[axis] * inner};
      for (const TensorId input : concat.inputs) {
        embedding.run = graph_.shape(input)[axis] * inner;
        StorageLocation& location = layout_.locations[before_reshapes(input)];
        location = layout_.locations[concat.output];
        location.embeddings.insert(location.embeddings.begin(), embedding);
        embedding.offset += embedding.run;
      }
    }
  }

  void choose_elements() {
    std::set<TensorId> floats(graph_.inputs.begin(), graph_.inputs.end());
    floats.insert(layout_.output_roots.begin(), layout_.output_roots.end());
    for (size_t id = 0; id < layout_.locations.size(); ++id) {
      if (layout_.ranges[id] != Range::kHalf) floats.insert(layout_.locations[id].root);
    }
    for (StorageLocation& location : layout_.locations) {
      const ElementType type = graph_.tensors[location.root].type;
      location.element = is_float(type) && !floats.contains(location.root) ? ElementType::kF16 : type;
    }
  }

  // Inputs, outputs and tensors too large for an image stay buffers.
  void choose_images() {
    const bool has_large_matmul = std::ranges::any_of(graph_.ops, [&](const Op& op) {
      return op.as<op::Dequantize>() != nullptr ||
             (op.as<op::MatMul>() != nullptr && layout_.locations[op.inputs[1]].is_shared);
    });
    for (const Op& op : graph_.ops) {
      StorageLocation& location = layout_.locations[op.output];
      if (claimed_.contains(op.output) || !is_float(location.element) || has_own_kernel(op)) continue;
      // Nor does a GEMV write texels.
      const Shape& shape = graph_.shape(op.output);
      if (has_large_matmul && element_count(shape) <= kMaxGemvRows * shape.back()) continue;
      location.image = lay_out_image(images_->storage, graph_.shape(op.output), location.element, images_->max_extent);
    }
  }

  Graph& graph_;
  const ImageSupport* images_;  // For intermediate tensors, unless they are buffers.
  Layout layout_;
  bool can_share_ = false;
  std::set<TensorId> claimed_;  // Tensors whose storage is decided: an output's, or a concatenation's.
};

// Mobile GPUs cache textures far better than buffers.
Storage favourite_storage(const Target& target) {
  return target.is_mobile() && target.image_support(Storage::kTexture2d) != nullptr ? Storage::kTexture2d
                                                                                    : Storage::kBuffer;
}

void check_aliases(const Graph& graph, const CompileOptions& options) {
  std::set<int> inputs;
  std::set<int> outputs;
  for (const auto& [output, input, fp16] : options.aliases) {
    if (input < 0 || input >= std::ssize(graph.inputs) || output < 0 || output >= std::ssize(graph.outputs))
      reject("output {} cannot alias input {}: one of them does not exist", output, input);
    if (!inputs.insert(input).second || !outputs.insert(output).second)
      reject("output {} cannot alias input {}: one of them has an alias already", output, input);
    const Tensor& from = graph.tensors[graph.inputs[input]];
    const Tensor& to = graph.tensors[graph.outputs[output]];
    if (from.type != to.type || element_count(from.shape) != element_count(to.shape)) {
      reject("output {} is {} {}, so it cannot alias input {}, which is {} {}", output, name(to.type),
             to_string(to.shape), input, name(from.type), to_string(from.shape));
    }
    if (fp16 && (!is_float(from.type) || options.precision == Precision::kF32))
      reject("input {} can be fp16 only if it is float32, and in the precision f32_f16 or f16", input);
  }
}

}  // namespace

Layout plan_layout(Graph& graph, const Target& target, const CompileOptions& options) {
  const Storage storage = options.storage.value_or(favourite_storage(target));
  check_storage(target, storage);
  check_aliases(graph, options);
  LayoutPlanner planner(graph, target, target.image_support(storage));
  if (options.stores_io_too) planner.isolate_io();
  Layout layout = planner.plan(options.precision != Precision::kF32, options.aliases);
  layout.computes_fp16 = options.precision == Precision::kF16 && target.half_arithmetic;
  return layout;
}

}  // namespace litefuse::compiler
