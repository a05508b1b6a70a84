#pragma once

// TensorFlow's converter writes `list[i] = item` as the concatenation of list[:i], the item and list[i + 1:], in the
// loop of every recurrent layer that returns a sequence. The slices change shape in each iteration, which would
// need a compilation each, but the result does not.

#include "litert/lower/rule.h"

namespace litefuse::lowering {

// Gives each such concatenation the inputs (list, item, i) and `replaces_item`, and marks its slices as absorbed.
void find_list_updates(model::Subgraph& subgraph);

TensorId replace_item(const Node& node);

}  // namespace litefuse::lowering
