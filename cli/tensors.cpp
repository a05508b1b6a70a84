#include "tensors.h"

#include <fmt/core.h>

#include "base/text.h"
#include "tensor/shape.h"

namespace litefuse::cli {

TensorDetails details_of(const Session& session, const TensorInfo& tensor) {
  return session.model().tensor(session.subgraph(), tensor.tensor);
}

std::string describe_tensor(const Session& session, const TensorInfo& tensor) {
  return fmt::format("{}: {} {}", printable(tensor.name), details_of(session, tensor).type, to_string(tensor.shape));
}

std::string list_tensors(const Session& session, const std::vector<TensorInfo>& tensors) {
  std::string list;
  for (const TensorInfo& tensor : tensors) list += "\n  " + describe_tensor(session, tensor);
  return list;
}

}  // namespace litefuse::cli
