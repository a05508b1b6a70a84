#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/build/budget.h"
#include "litert/model/model.h"

// Control flow and state: calls of subgraphs, variables, and ops that only the host can run.
namespace litefuse::lowering {

constexpr int kMaxNesting = 32;  // Of subgraphs that call each other.

enum class Structure : uint8_t {
  kPlain,
  kComposite,
  kIf,  // Also STABLEHLO_CASE, which has any number of branches.
  kWhile,
  kCallOnce,
  kVarHandle,
  kReadVariable,
  kAssignVariable,
  kHost,  // See litert/host/host_ops.h.
};

Structure structure_of(const model::Op& op);

// The names of all ops that are not plain.
std::vector<std::pair<std::string, Structure>> structural_ops();

// The subgraphs that the op calls, with indices as the file gives them.
std::vector<int> callees_of(const model::Op& op);

// The inputs that a call passes on: all but the condition of an IF.
std::vector<int> arguments_of(const model::Op& op);

// Names a value within a subgraph: a tensor by its index, or a variable of the model by a negative number.
using Key = int;
constexpr bool is_variable(Key key) { return key < 0; }

// What each element of a variable tensor is reset to: the zero point for int8, and else zero.
int8_t reset_value(const model::Tensor& variable);

// What lowering needs to know of a whole model, which must outlive it.
class Outline {
 public:
  struct Variable {
    std::string name;
    const model::Tensor* tensor = nullptr;  // Null for a resource variable.
  };

  explicit Outline(const model::Model& model);

  const model::Model& model() const { return model_; }
  const Budget& budget() const { return budget_; }
  WeightSharing sharing() const { return sharing_; }
  const std::map<Key, Variable>& variables() const { return variables_; }
  // The tensor's own index, unless it is a variable tensor.
  Key key_of(int subgraph, int tensor) const;
  // The subgraph's own, without those of the subgraphs that it calls.
  std::vector<Key> variable_tensors_of(int subgraph) const;
  Key resource_of(const model::Op& var_handle) const;
  // Whether the op at `position` or a later one reads the tensor, or it is an output.
  bool is_live(int subgraph, int tensor, size_t position) const { return position < live_until_[subgraph][tensor]; }
  // Whether the subgraph, or one that it calls, touches a variable.
  bool uses_state(int subgraph) const { return reaches(subgraph, Structure::kVarHandle); }
  // Likewise, whether it may change one. What CALL_ONCE sets up does not count.
  bool changes_state(int subgraph) const { return reaches(subgraph, Structure::kAssignVariable); }

 private:
  Key add_variable(Variable variable);
  // Whether a run meets such an op, or a variable tensor.
  bool reaches(int subgraph, Structure structure) const;

  const model::Model& model_;
  Budget budget_;
  WeightSharing sharing_;
  std::map<Key, Variable> variables_;
  std::map<std::pair<int, int>, Key> variable_tensors_;
  std::map<std::pair<std::string, std::string>, Key> resources_;
  std::vector<std::vector<size_t>> live_until_;
};

}  // namespace litefuse::lowering
