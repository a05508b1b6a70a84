#include "runtime/control_flow/step_runner.h"

#include <algorithm>

#include "graph/build/batch.h"

namespace litefuse {
namespace {

void copy_out(const Value& value, std::span<std::byte> bytes) {
  ensure(value.operand.bytes() == bytes.size(), "a tensor and its destination differ in size");
  if (value.on_device) return value.on_device->buffer->read(bytes);
  const Bytes held = value.fetch();
  std::copy_n(held.data(), held.size(), bytes.begin());
}

Buffer* buffer_of(const Value& value) { return value.on_device ? value.on_device->buffer.get() : nullptr; }

class StepRunner final : public Runner {
 public:
  StepRunner(Instance& instance, std::unique_ptr<Stepper> stepper, const std::vector<lowering::Operand>& inputs)
      : instance_(instance), stepper_(std::move(stepper)) {
    for (const lowering::Operand& operand : inputs) {
      Value& input = inputs_.emplace_back(Value{operand});
      SlotPool& pool = pools_.emplace_back(operand.bytes(), BufferUse::kTransfer);
      if (operand.constant) continue;
      if (instance.device) {
        input.on_device = pool.take(*instance.device);
      } else {
        input.on_host = zero_bytes(operand.bytes());
      }
    }
  }

  void write_input(size_t index, std::span<const std::byte> bytes) override {
    Value& input = inputs_.at(index);
    if (!input.on_device) {
      input.on_host = Bytes::of(std::vector(bytes.begin(), bytes.end()));
      return;
    }
    // An output may be this very input.
    if (input.on_device.use_count() > 2) input.on_device = pools_[index].take(*instance_.device);
    input.on_device->buffer->write(bytes);
  }

  void read_input(size_t index, std::span<std::byte> bytes) override { copy_out(inputs_.at(index), bytes); }
  void run() override { run_steps(true); }
  void run_on_device() override { run_steps(false); }
  void read_output(size_t index, std::span<std::byte> bytes) override { copy_out(outputs_.at(index), bytes); }
  const Shape* output_shape(size_t index) const override { return &outputs_.at(index).operand.shape; }
  Buffer* input_buffer(size_t index) override { return buffer_of(inputs_.at(index)); }
  Buffer* output_buffer(size_t index) override {
    return index < outputs_.size() ? buffer_of(outputs_[index]) : nullptr;
  }
  size_t output_count() const { return outputs_.size(); }
  size_t output_bytes(size_t index) const { return outputs_[index].operand.bytes(); }

  std::string description() const override {
    const size_t steps = stepper_->host_steps();
    return fmt::format("{}, with {} step{} on the host", instance_.device ? "recorded segments" : "op by op", steps,
                       steps == 1 ? "" : "s");
  }

 private:
  void run_steps(bool prepare_fetch) {
    outputs_.clear();
    outputs_ = stepper_->run(inputs_, instance_.state, prepare_fetch);
  }

  Instance& instance_;
  std::unique_ptr<Stepper> stepper_;
  std::vector<SlotPool> pools_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
};

// Each item may take its own way through branches and loops.
class ItemRunner final : public Runner {
 public:
  ItemRunner(Instance& instance, std::unique_ptr<Stepper> stepper, const std::vector<lowering::Operand>& inputs)
      : single_(instance, std::move(stepper), inputs), batch_(instance.settings.batch) {
    for (const lowering::Operand& operand : inputs) inputs_.emplace_back(operand.bytes() * batch_);
  }

  void write_input(size_t index, std::span<const std::byte> bytes) override {
    inputs_.at(index).assign(bytes.begin(), bytes.end());
  }
  void read_input(size_t index, std::span<std::byte> bytes) override {
    std::ranges::copy(inputs_.at(index), bytes.begin());
  }

  void run() override {
    for (int64_t item = 0; item < batch_; ++item) {
      for (size_t i = 0; i < inputs_.size(); ++i) single_.write_input(i, part(inputs_[i], item));
      single_.run();
      outputs_.resize(single_.output_count());
      for (size_t i = 0; i < outputs_.size(); ++i) gather(i, item);
    }
  }

  void run_on_device() override { run(); }
  void read_output(size_t index, std::span<std::byte> bytes) override {
    std::ranges::copy(outputs_.at(index).bytes, bytes.begin());
  }
  const Shape* output_shape(size_t index) const override { return &outputs_.at(index).shape; }
  std::string description() const override { return single_.description() + ", item by item"; }

 private:
  struct Output {
    Shape item_shape;
    Shape shape;
    std::vector<std::byte> bytes;
  };

  std::span<std::byte> part(std::vector<std::byte>& all, int64_t item) const {
    return std::span(all).subspan(all.size() / batch_ * item, all.size() / batch_);
  }

  void gather(size_t index, int64_t item) {
    Output& output = outputs_[index];
    const Shape& shape = *single_.output_shape(index);
    if (item == 0) {
      output.item_shape = shape;
      output.shape = batched_shape(shape, batch_);
      output.bytes.resize(single_.output_bytes(index) * batch_);
    } else if (shape != output.item_shape) {
      fail("output {} is {} for item 0 but {} for item {}, so they cannot form a batch", index,
           to_string(output.item_shape), to_string(shape), item);
    }
    single_.read_output(index, part(output.bytes, item));
  }

  StepRunner single_;
  int64_t batch_;
  std::vector<std::vector<std::byte>> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace

std::unique_ptr<Runner> make_step_runner(Instance& instance, std::unique_ptr<Stepper> stepper,
                                         const std::vector<lowering::Operand>& inputs) {
  if (instance.settings.batch > 1) return std::make_unique<ItemRunner>(instance, std::move(stepper), inputs);
  return std::make_unique<StepRunner>(instance, std::move(stepper), inputs);
}

}  // namespace litefuse
