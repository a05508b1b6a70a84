#pragma once

#include <map>

#include "graph/build/term.h"
#include "litert/model/model.h"

// The types that tensors may have but that graph ops do not compute in. A rule sees float16 and bfloat16 as float32,
// uint16 as int32 and uint32 as int64, and its results are rounded or wrapped back, as LiteRT's are after each op.
// uint64 stays an int64, so it has only the ops whose bits do not depend on a sign.
namespace litefuse::lowering {

ElementType compute_type(const model::Tensor& tensor);

// Whether the op is right on the int64 that has a uint64's bits.
bool ignores_sign(const model::Op& op, const model::Subgraph& subgraph);

class StorageTypes {
 public:
  // From the tensor's own type to its compute type. Any other value is given back.
  Term widen(const model::Tensor& tensor, Term value);
  // The other way. `is_exact` says that the value needs no rounding, as when an op only moved it.
  Term narrow(const model::Tensor& tensor, Term value, bool is_exact);

 private:
  // The float32 behind each narrowed value. Readers take that, so the narrow one is only stored where a graph ends.
  std::map<TensorId, TensorId> floats_;
};

}  // namespace litefuse::lowering
