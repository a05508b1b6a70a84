#pragma once

#include <map>
#include <memory>
#include <set>

#include "runtime/control_flow/value.h"
#include "runtime/model_file.h"
#include "runtime/open_device.h"
#include "runtime/settings.h"

namespace litefuse {

// What a model remembers from one run to the next. A run works on a copy, which shares the values.
struct State {
  std::map<lowering::Key, Value> variables;  // A resource variable is absent until it is assigned.
  std::set<int> initialized;                 // The subgraphs that CALL_ONCE has run.

  // They keep their present shapes.
  void reset_variable_tensors(const lowering::Outline& outline, int subgraph);
  void reset_variable_tensor(lowering::Key key, const model::Tensor& tensor, Shape shape);
};

// One use of a model on one device: what the engines of its signatures share.
struct Instance {
  Instance(std::shared_ptr<const ModelFile> file, Settings settings, std::shared_ptr<OpenDevice> device);

  // Of every subgraph.
  void reset_variable_tensors();

  const std::shared_ptr<const ModelFile> file;
  const lowering::Outline outline;
  const Settings settings;
  const std::shared_ptr<OpenDevice> device;
  State state;
};

}  // namespace litefuse
