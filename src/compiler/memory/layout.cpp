#include "compiler/memory/layout.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/fusion/op_kinds.h"

namespace litefuse::compiler {
namespace {

constexpr int kLongestChainOfViews = 32;  // A longer one is computed.

class LayoutPlanner {
 public:
  LayoutPlanner(Graph& graph, const Target& target, const ImageSupport* images) : graph_(graph), images_(images) {
    layout_.max_bindings = images != nullptr ? std::min(target.max_buffers, target.max_images + 1) : target.max_buffers;
    layout_.max_outputs = images != nullptr ? target.max_written_images : target.max_buffers;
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

  Layout plan(bool fp16_mode) {
    claim_outputs();
    decide_views();
    layout_.ranges = find_ranges(graph_, fp16_mode);
    layout_.stores_fp16 = fp16_mode || std::ranges::count(layout_.ranges, Range::kHalf) > 0;
    find_locations();
    choose_elements();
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
    for (const Op& op : graph_.ops) {
      StorageLocation& location = layout_.locations[op.output];
      if (claimed_.contains(op.output) || !is_float(location.element) || op.as<op::Attention>() != nullptr) continue;
      location.image = lay_out_image(images_->storage, graph_.shape(op.output), location.element, images_->max_extent);
    }
  }

  Graph& graph_;
  const ImageSupport* images_;  // For intermediate tensors, unless they are buffers.
  Layout layout_;
  std::set<TensorId> claimed_;  // Tensors whose storage is decided: an output's, or a concatenation's.
};

// Mobile GPUs cache textures far better than buffers.
Storage favourite_storage(const Target& target) {
  return target.is_mobile() && target.image_support(Storage::kTexture2d) != nullptr ? Storage::kTexture2d
                                                                                    : Storage::kBuffer;
}

}  // namespace

Layout plan_layout(Graph& graph, const Target& target, const CompileOptions& options) {
  const Storage storage = options.storage.value_or(favourite_storage(target));
  check_storage(target, storage);
  LayoutPlanner planner(graph, target, target.image_support(storage));
  if (options.stores_io_too) planner.isolate_io();
  Layout layout = planner.plan(options.precision != Precision::kF32);
  layout.computes_fp16 = options.precision == Precision::kF16 && target.half_arithmetic;
  return layout;
}

}  // namespace litefuse::compiler
