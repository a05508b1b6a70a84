#include <algorithm>

#include "base/error.h"
#include "reference/reference.h"
#include "runtime/exec/runner.h"

namespace litefuse {
namespace {

void copy_out(const Bytes& value, std::span<std::byte> bytes) {
  ensure(value.size() == bytes.size(), "a tensor and its destination differ in size");
  std::copy_n(value.data(), value.size(), bytes.begin());
}

class ReferenceRunner final : public Runner {
 public:
  explicit ReferenceRunner(Graph graph) : graph_(std::move(graph)) {
    for (const TensorId id : graph_.inputs) {
      const Tensor& tensor = graph_.tensors[id];
      inputs_.push_back(Bytes::of(std::vector<std::byte>(element_count(tensor.shape) * byte_size(tensor.type))));
    }
  }

  void write_input(size_t index, std::span<const std::byte> bytes) override {
    inputs_.at(index) = Bytes::of(std::vector(bytes.begin(), bytes.end()));
  }
  void read_input(size_t index, std::span<std::byte> bytes) override { copy_out(inputs_.at(index), bytes); }
  void run() override { outputs_ = reference::run(graph_, inputs_); }
  void run_on_device() override { run(); }
  void read_output(size_t index, std::span<std::byte> bytes) override { copy_out(outputs_.at(index), bytes); }
  std::string description() const override { return "op by op on the host"; }

 private:
  Graph graph_;
  std::vector<Bytes> inputs_;
  std::vector<Bytes> outputs_;
};

}  // namespace

std::unique_ptr<Runner> make_reference_runner(Graph graph) {
  return std::make_unique<ReferenceRunner>(std::move(graph));
}

}  // namespace litefuse
