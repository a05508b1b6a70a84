#pragma once

#include <string>
#include <vector>

#include "litefuse/litefuse.h"

// A session's inputs and outputs, as the commands name them.
namespace litefuse::cli {

// What the file declares of one.
TensorDetails details_of(const Session& session, const TensorInfo& tensor);
// As in "image: float32 [1, 224, 224, 3]".
std::string describe_tensor(const Session& session, const TensorInfo& tensor);
// Each on a new, indented line.
std::string list_tensors(const Session& session, const std::vector<TensorInfo>& tensors);

}  // namespace litefuse::cli
