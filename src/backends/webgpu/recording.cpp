#include "backends/webgpu/recording.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "backends/webgpu/buffer.h"
#include "backends/webgpu/pipeline.h"
#include "base/arithmetic.h"
#include "device/submissions.h"

namespace litefuse::webgpu {
namespace {

constexpr int64_t kWorkgroupsInRow = 65535;

class WebGpuRecording final : public Recording {
 public:
  WebGpuRecording(Queue& queue, std::span<const Launch> launches, const Target& target) : queue_(queue) {
    const Calls calls(queue.context());
    for (const Submission& submission : split_between_launches(launches, target)) {
      std::vector<Dispatch>& pass = passes_.emplace_back();
      for (const LaunchPart& part : submission) pass.push_back(bind(launches[part.launch]));
    }
    calls.check("bind a kernel's buffers");
  }

  // A command buffer can be submitted only once. None is encoded ahead, since wgpu-native never frees one that is not
  // submitted, nor the buffers that it uses.
  void submit() override {
    for (const std::vector<Dispatch>& pass : passes_) queue_.submit(encode(pass, 1));
  }

  // On the host's clock, since WebGPU's timestamps are optional, and some libraries coarsen them.
  double time(int repeats) override {
    std::vector<Owned<WGPUCommandBuffer>> all;
    if (passes_.size() == 1) all.push_back(encode(passes_[0], repeats));
    for (int i = 0; passes_.size() > 1 && i < repeats; ++i) {
      for (const std::vector<Dispatch>& pass : passes_) all.push_back(encode(pass, 1));
    }
    queue_.wait();
    const auto start = std::chrono::steady_clock::now();
    for (Owned<WGPUCommandBuffer>& commands : all) queue_.submit(std::move(commands));
    queue_.wait();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / repeats;
  }

  std::string description() const override {
    return passes_.size() == 1 ? "one compute pass" : fmt::format("{} compute passes", passes_.size());
  }

 private:
  struct Dispatch {
    WGPUComputePipeline pipeline;
    Owned<WGPUBindGroup> bindings;
    uint32_t columns;
    uint32_t rows;
  };

  Dispatch bind(const Launch& launch) const {
    const auto& kernel = dynamic_cast<const Pipeline&>(*launch.kernel);
    std::vector<WGPUBindGroupEntry> entries;
    entries.reserve(launch.bindings.size());
    for (const Binding& binding : launch.bindings) {
      entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                         .buffer = handle_of(*binding.buffer),
                         .offset = static_cast<uint64_t>(binding.offset),
                         .size = static_cast<uint64_t>(round_up(binding.bytes, int64_t{16}))});
    }
    const WGPUBindGroupDescriptor descriptor{
        .layout = kernel.bindings.get(), .entryCount = entries.size(), .entries = entries.data()};
    return {kernel.pipeline.get(), Owned(wgpu().DeviceCreateBindGroup(queue_.context().device, &descriptor)),
            static_cast<uint32_t>(std::min(launch.workgroups, kWorkgroupsInRow)),
            static_cast<uint32_t>(ceil_div(launch.workgroups, kWorkgroupsInRow))};
  }

  Owned<WGPUCommandBuffer> encode(const std::vector<Dispatch>& dispatches, int repeats) const {
    const Api& api = wgpu();
    const Calls calls(queue_.context());
    const Owned encoder(api.DeviceCreateCommandEncoder(queue_.context().device, nullptr));
    const Owned pass(api.CommandEncoderBeginComputePass(encoder.get(), nullptr));
    for (int i = 0; i < repeats; ++i) {
      for (const Dispatch& dispatch : dispatches) {
        api.ComputePassEncoderSetPipeline(pass.get(), dispatch.pipeline);
        api.ComputePassEncoderSetBindGroup(pass.get(), 0, dispatch.bindings.get(), 0, nullptr);
        api.ComputePassEncoderDispatchWorkgroups(pass.get(), dispatch.columns, dispatch.rows, 1);
      }
    }
    api.ComputePassEncoderEnd(pass.get());
    Owned commands(api.CommandEncoderFinish(encoder.get(), nullptr));
    calls.check("encode a run");
    return commands;
  }

  Queue& queue_;
  std::vector<std::vector<Dispatch>> passes_;  // Each is one submission.
};

}  // namespace

std::unique_ptr<Recording> record_launches(Queue& queue, std::span<const Launch> launches, const Target& target) {
  return std::make_unique<WebGpuRecording>(queue, launches, target);
}

}  // namespace litefuse::webgpu
