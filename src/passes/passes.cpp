#include "passes/passes.h"

namespace litefuse::passes {

void run_all(Graph& graph, const Options& options) {
  join_slices(graph);
  nest_concatenations(graph);
  normalize(graph);
  shorten_requantization(graph);
  cancel_transposes(graph);
  fold_padding(graph);
  unflatten_products(graph);
  postpone_scales(graph);
  fold_transposes(graph);
  if (options.matrix_units) untranspose_convolutions(graph);
  if (options.winograd) use_winograd(graph, *options.winograd);
  if (options.matrix_units) unfold_narrow_convolutions(graph);
  merge_sibling_products(graph);
  split_long_attention(graph, options.shared_elements);
  split_deep_products(graph, options.compute_units);
  separate_pools(graph);
  split_image_reductions(graph);
  split_long_reductions(graph);
  remove_unused(graph);
}

}  // namespace litefuse::passes
