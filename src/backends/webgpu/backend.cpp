#include "backends/webgpu/backend.h"

#include <map>
#include <mutex>
#include <sstream>

#include "backends/webgpu/adapter.h"
#include "backends/webgpu/buffer.h"
#include "backends/webgpu/pipeline.h"
#include "backends/webgpu/recording.h"
#include "base/files.h"

namespace litefuse::webgpu {
namespace {

class WebGpuDevice final : public Device {
 public:
  explicit WebGpuDevice(Adapter& adapter)
      : Device(adapter.target()), driver_(adapter.driver()), queue_(adapter.context()) {}

  // WebGPU hands out no binaries. The driver beneath it keeps a cache of its own.
  std::string compiler_identity() const override { return ""; }
  std::string driver_identity() const override { return driver_; }

  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) override {
    if (bytes > target().max_allocation_bytes)
      fail("{} bytes are more than {} allows in one buffer", bytes, target().name);
    return allocate_buffer(queue_, bytes, use);
  }

  // The pipeline is built here, where threads work in parallel, and waits for `load`.
  std::string compile(const KernelSource& source) const override {
    auto pipeline = std::make_unique<Pipeline>(queue_.context(), source);
    const std::scoped_lock lock(mutex_);
    compiled_.emplace(key_of(source), std::move(pipeline));
    return "";
  }

  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& /*binary*/) override {
    const std::scoped_lock lock(mutex_);
    if (auto entry = compiled_.extract(key_of(source))) return std::move(entry.mapped());
    return std::make_unique<Pipeline>(queue_.context(), source);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return record_launches(queue_, launches, target());
  }

  void flush() override { queue_.flush(); }
  void wait() override { queue_.wait(); }

 private:
  // The code does not show parameters that it never touches.
  static std::string key_of(const KernelSource& source) {
    std::string key;
    for (const ir::Parameter& parameter : source.parameters) key += parameter.written ? 'w' : 'r';
    return key + '\n' + source.text;
  }

  std::string driver_;
  Queue queue_;
  mutable std::mutex mutex_;
  mutable std::multimap<std::string, std::unique_ptr<Pipeline>> compiled_;
};

Extras extras_without(const std::string& ignored) {
  Extras extras;
  const std::map<std::string, bool*> switches = {
      {"limits", &extras.limits}, {"f16", &extras.f16}, {"subgroups", &extras.subgroups}};
  std::istringstream words(ignored);
  for (std::string word; std::getline(words >> std::ws, word, ',');) {
    const auto found = switches.find(word);
    if (found == switches.end()) fail("LITEFUSE_WEBGPU_IGNORE names \"{}\", not limits, f16 or subgroups", word);
    *found->second = false;
  }
  return extras;
}

}  // namespace

std::vector<DeviceOffer> find_devices_ignoring(const std::string& ignored) {
  std::vector<DeviceOffer> offers;
  for (const std::shared_ptr<Adapter>& adapter : find_adapters(extras_without(ignored))) {
    const Target& target = adapter->target();
    offers.push_back({target.name, !target.is_cpu, [adapter] { return std::make_unique<WebGpuDevice>(*adapter); }});
  }
  return offers;
}

std::vector<DeviceOffer> find_devices() {
  return find_devices_ignoring(environment("LITEFUSE_WEBGPU_IGNORE").value_or(""));
}

}  // namespace litefuse::webgpu
