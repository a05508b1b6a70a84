#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/build/term.h"
#include "graph/pad/layout.h"
#include "graph/pad/padded_graph.h"

namespace litefuse::padding {

using lowering::Term;

// A tensor of the padded graph, and where in it the exact graph's tensor lies.
struct Padded {
  Term term;
  Layout layout;
  int64_t operand = 0;  // Which input of the present op it is, to tell the measures for them apart.
};

enum class Measure : uint8_t { kMask, kMove, kShift, kRegroup, kParameter, kFullPrecision, kRescale, kClamp, kFree };

// Builds a padded graph: it masks padding and moves elements, by masks and indices that it adds to the parameters.
// Each method adds ops only if this shape needs them or an earlier one did.
class PaddedBuilder {
 public:
  // For a graph with these constants.
  PaddedBuilder(const Graph& largest, Measures& measures);

  // Begins the next input, op or output.
  void begin(const Origin& origin);
  // Whether to take a measure for the present op. It must be harmless where it is not `needed`.
  bool takes(Measure measure, int64_t operand, size_t axis, bool needed);

  // Unlike GraphBuilder::emit, it leaves an op on constants as it is, since lowering chose not to fold it.
  Term emit(op::Attributes attributes, const std::vector<Term>& operands);
  Term parameter(ElementType type, Shape shape, std::span<const std::byte> bytes);
  Term indices(Shape shape, const std::vector<int32_t>& values);
  Term factors(Shape shape, const std::vector<float>& values);

  Padded input(ElementType type, const Layout& layout);
  // The largest graph's constant, if it holds the exact one in this layout. Otherwise a parameter.
  Padded constant(const Tensor& exact, TensorId largest, const Layout& layout, int64_t operand);
  void output(Padded x);

  // Sets the padding along an axis to a scalar. It selects, since a product with zero would keep a NaN.
  void mask(Padded& x, size_t axis, Term value);
  // Makes `result` an axis whose index i is the present index `first + i * step`, or `fill` where there is none.
  void gather(Padded& x, size_t axis, Axis result, int64_t first = 0, int64_t step = 1, std::optional<Term> fill = {});
  // Moves the elements to the positions of a layout with the same extents.
  void arrange(Padded& x, const Layout& layout);
  // To the extents and capacities of `shapes`.
  void reshape(Padded& x, const Layout& shapes);

  PaddedGraph finish();

 private:
  // All parameters of a type share one input, which takes one binding.
  struct Parameters {
    TensorId input = -1;
    std::vector<std::byte> bytes;
  };

  Term flags(const Padded& x, size_t axis, const std::vector<uint8_t>& values);
  // The layout with all axes as one, up to the last that has padding.
  Layout as_rows(const Layout& layout);

  const Graph& largest_;
  Measures& measures_;
  GraphBuilder builder_;
  int64_t step_ = 0;
  std::map<TensorId, TensorId> constants_;  // By tensor of the largest graph.
  std::map<ElementType, Parameters> parameters_;
  std::vector<TensorId> inputs_;
  std::vector<TensorId> outputs_;
};

// A shape of this rank that is all ones but for one axis.
Shape along(size_t rank, size_t axis, int64_t extent);

}  // namespace litefuse::padding
