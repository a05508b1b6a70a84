#include "ops/vulkan_devices.h"

#include <gtest/gtest.h>

#include "backends/vulkan/driver.h"
#include "ops/split_matrices.h"

namespace litefuse::test {
namespace {

// Before any test can start Vulkan. The layer also passes each module through spirv-val.
[[maybe_unused]] const bool kListening = [] {
  vulkan::report_validation_messages_to([](const char* message) { ADD_FAILURE() << message; });
  return true;
}();

// Kernels are printed for their device's target, so fewer features need a device that claims fewer.
class Disguised final : public Device {
 public:
  Disguised(std::shared_ptr<Device> device, Target target) : Device(std::move(target)), device_(std::move(device)) {}

  std::string compiler_identity() const override { return device_->compiler_identity(); }
  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) override { return device_->allocate(bytes, use); }
  std::unique_ptr<Buffer> allocate_image(const ImageFormat& format) override { return device_->allocate_image(format); }
  std::string compile(const KernelSource& source) const override { return device_->compile(source); }
  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& binary) override {
    return device_->load(source, binary);
  }
  std::unique_ptr<Recording> record(std::span<const Launch> launches) override { return device_->record(launches); }
  void wait() override { device_->wait(); }

 private:
  std::shared_ptr<Device> device_;
};

}  // namespace

void add_vulkan_variants(std::vector<TestDevice>& devices) {
  const TestDevice own = devices.back();
  const int sampling = std::max(own.sampling, 2);

  Target plain = own.target;
  plain.spirv = {};
  plain.int64 = false;
  plain.max_buffers = 4;
  plain.max_images = 16;
  plain.max_written_images = 4;
  plain.subgroup_size = 0;
  plain.matrix.reset();
  plain.half_arithmetic = false;
  plain.max_workgroup_threads = 128;
  plain.max_shared_bytes = 16384;
  devices.push_back({own.name + "-as-plain", std::make_shared<Disguised>(own.device, plain), plain, sampling});

  Target other = own.target;
  other.name += ", changed";
  other.is_cpu = false;
  other.compute_units = own.target.is_cpu ? 16 : 1;
  devices.push_back({own.name + (own.target.is_cpu ? "-as-gpu" : "-as-one-unit"), own.device, other, sampling});

  if (!own.target.is_cpu || !own.target.matrix) return;
  other.is_cpu = true;  // A GPU's unrolled loops would take minutes to compile.
  for (const int columns : {8, 16}) {
    const MmaShape shape = {16, columns, 16, false};
    other.matrix = shape;
    const auto adapt = [shape, real = *own.target.matrix](ir::Kernel& kernel) { split_matrices(kernel, shape, real); };
    devices.push_back({own.name + "-as-16x" + std::to_string(columns), own.device, other, sampling, adapt});
  }
}

}  // namespace litefuse::test
