#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "backends/vulkan/capabilities.h"
#include "device/copy_threads.h"

namespace litefuse::vulkan {

// An open device, which all sessions on it share until the process ends.
struct Context {
  Capabilities capabilities;
  Target target;
  VkPhysicalDeviceMemoryProperties memory{};
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  VkDevice device = nullptr;
  VkQueue queue = nullptr;
  mutable std::mutex submitting;
  mutable std::atomic<bool> is_lost = false;  // Later sessions then open the device anew.
};

// One session's work. It is gathered until somebody waits, so that a run and its copies cost one submission.
class CommandQueue {
 public:
  explicit CommandQueue(const Context& context);

  const Context& context() const { return context_; }
  VkCommandPool pool() const { return pool_.get(); }
  HostCopier& copier() { return copier_; }

  void push(VkCommandBuffer commands);
  bool holds(VkCommandBuffer commands) const { return std::ranges::find(pending_, commands) != pending_.end(); }
  // Submits what has been gathered, and does not wait. The fence, unless it is null, signals its end.
  void flush(VkFence fence);
  // Waits for the fence of a flush whose last command buffer was `last`, and resets it. Later work goes on.
  void wait_for(VkFence fence, VkCommandBuffer last);
  void wait();
  // From now on each command buffer is a submission of its own, which a watchdog times apart.
  void submit_separately() { submits_separately_ = true; }

  // Counts the runs, after each of which any buffer may have changed.
  void note_run() { ++runs_; }
  uint64_t runs() const { return runs_; }

 private:
  VkResult submit_gathered(VkFence fence) const;
  void await(VkFence fence) const;
  void check_work(VkResult result, const char* action) const;

  const Context& context_;
  HostCopier copier_;
  Owned<VkCommandPool> pool_;
  // Two fences alternate: one is reset while the device works towards the other.
  std::array<Owned<VkFence>, 2> fences_;
  std::vector<VkCommandBuffer> pending_;  // Not known to have ended.
  size_t submitted_ = 0;                  // Those that the driver has, which come first.
  uint64_t runs_ = 0;
  bool submits_separately_ = false;
};

// A command buffer that starts when all work before it has ended. Declare it after all that it refers to.
class Commands {
 public:
  Commands(CommandQueue& queue, const std::function<void(VkCommandBuffer)>& record);
  ~Commands();
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  void push() const { queue_.push(commands_); }
  VkCommandBuffer handle() const { return commands_; }
  bool is_pending() const { return queue_.holds(commands_); }
  void run() const {
    push();
    queue_.wait();
  }

 private:
  CommandQueue& queue_;
  VkCommandBuffer commands_ = nullptr;
};

// What a part of the device does to memory.
struct Access {
  VkPipelineStageFlags stages;
  VkAccessFlags writes;
  VkAccessFlags reads;
};

constexpr Access kKernels = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
                             VK_ACCESS_SHADER_READ_BIT};
constexpr Access kCopies = {VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_TRANSFER_READ_BIT};
constexpr Access kKernelsAndCopies = {kKernels.stages | kCopies.stages, kKernels.writes | kCopies.writes,
                                      kKernels.reads | kCopies.reads};
constexpr Access kHost = {VK_PIPELINE_STAGE_HOST_BIT, 0, VK_ACCESS_HOST_READ_BIT};

void barrier(VkCommandBuffer commands, const Access& before, const Access& after);

}  // namespace litefuse::vulkan
