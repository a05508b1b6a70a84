#include "runtime/exec/executable.h"

#include <map>
#include <utility>

#include "base/error.h"
#include "runtime/exec/kernel_loader.h"

namespace litefuse {
namespace {

void fill(Buffer& buffer, size_t bytes, std::byte value) { buffer.write(std::vector<std::byte>(bytes, value)); }

std::shared_ptr<Buffer> shared_weights(Device& device, const Allocation& allocation) {
  ensure(std::cmp_equal(allocation.contents.size(), allocation.bytes), "shared weights do not fill their allocation");
  return device.weights().share(allocation.contents, [&] {
    std::unique_ptr<Buffer> buffer = device.allocate(allocation.bytes, BufferUse::kResident);
    buffer->upload(allocation.contents);
    return buffer;
  });
}

}  // namespace

Executable::Executable(Device& device, const Program& program, const ExecutableOptions& options)
    : device_(device),
      options_(options),
      inputs_(program.inputs),
      outputs_(program.outputs),
      kernels_(load_kernels(device, program.kernels)) {
  for (const Allocation& allocation : program.allocations) {
    const bool transferred = allocation.kind == MemoryKind::kInput || allocation.kind == MemoryKind::kOutput;
    const auto bytes = static_cast<size_t>(allocation.bytes);
    if (transferred && options.external_io) {
      blocks_.push_back({allocation.kind, bytes, nullptr});
      continue;
    }
    if (allocation.contents.recipe() != nullptr) {
      blocks_.push_back({allocation.kind, bytes, shared_weights(device, allocation)});
      continue;
    }
    auto buffer = allocation.image
                      ? device.allocate_image(*allocation.image)
                      : device.allocate(allocation.bytes, transferred ? BufferUse::kTransfer : BufferUse::kResident);
    ensure(allocation.contents.size() <= bytes, "a constant exceeds its allocation");
    // A vector load may reach into the padding behind a tensor, which must not hold a stray NaN.
    if (allocation.kind != MemoryKind::kArena && allocation.contents.size() < bytes) fill(*buffer, bytes, std::byte{0});
    if (allocation.contents.size() > 0) buffer->write(allocation.contents.as<std::byte>());
    blocks_.push_back({allocation.kind, bytes, std::move(buffer)});
  }
  std::map<int, size_t> buffer_of;  // By allocation: an index among the buffers that `record` takes.
  // An aliased output has its input's allocation, and so takes that buffer.
  for (size_t i = 0; options.external_io && i < inputs_.size() + outputs_.size(); ++i)
    buffer_of.emplace(i < inputs_.size() ? inputs_[i] : outputs_[i - inputs_.size()], i);
  for (const Dispatch& dispatch : program.dispatches) {
    Launch launch{kernels_.at(dispatch.kernel).get(),
                  program.kernels[dispatch.kernel].workgroups,
                  {},
                  dispatch.after,
                  dispatch.flops};
    for (const Argument& argument : dispatch.arguments) {
      if (const auto external = buffer_of.find(argument.allocation); external != buffer_of.end())
        external_uses_.push_back({launches_.size(), launch.bindings.size(), external->second});
      launch.bindings.push_back({blocks_.at(argument.allocation).buffer.get(), argument.offset, argument.bytes});
    }
    launches_.push_back(std::move(launch));
  }
  if (!options.external_io) recording_ = device.record(launches_);
}

std::unique_ptr<Recording> Executable::record(std::span<const std::shared_ptr<Buffer>> buffers) {
  ensure(buffers.size() == inputs_.size() + outputs_.size(), "a program is given the wrong number of buffers");
  for (const ExternalUse& use : external_uses_)
    launches_[use.launch].bindings[use.binding].buffer = buffers[use.buffer].get();
  return device_.record(launches_);
}

Buffer& Executable::buffer_for(int allocation, size_t bytes) {
  ensure(bytes <= blocks_[allocation].bytes, "a tensor exceeds its allocation");
  return *blocks_[allocation].buffer;
}

void Executable::write_input(size_t index, std::span<const std::byte> bytes) {
  buffer_for(inputs_.at(index), bytes.size()).write(bytes);
}

void Executable::submit() {
  if (options_.poison) {
    for (const Block& block : blocks_) {
      if (block.kind == MemoryKind::kArena || block.kind == MemoryKind::kOutput) {
        fill(*block.buffer, block.bytes, std::byte{0xFF});
      }
    }
  }
  recording_->submit();
}

void Executable::run() {
  submit();
  for (const int output : outputs_) blocks_[output].buffer->prepare_read();
  device_.wait();
}

void Executable::run_on_device() {
  submit();
  device_.wait();
}

void Executable::read_output(size_t index, std::span<std::byte> bytes) {
  buffer_for(outputs_.at(index), bytes.size()).read(bytes);
}

}  // namespace litefuse
