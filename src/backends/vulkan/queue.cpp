#include "backends/vulkan/queue.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "base/error.h"

namespace litefuse::vulkan {

CommandQueue::CommandQueue(const Context& context) : context_(context) {
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = context.queue_family};
  pool_ = {"make a command pool", context.device, pool, vk().CreateCommandPool, vk().DestroyCommandPool};
  const VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  for (Owned<VkFence>& fence : fences_) {
    fence = {"make a fence", context.device, info, vk().CreateFence, vk().DestroyFence};
  }
}

void CommandQueue::push(VkCommandBuffer commands) {
  if (holds(commands)) wait();
  pending_.push_back(commands);
}

void CommandQueue::check_work(VkResult result, const char* action) const {
  if (result == VK_ERROR_DEVICE_LOST) context_.is_lost = true;
  check(result, action);
}

// The fence of the last submission covers all before it.
VkResult CommandQueue::submit_gathered(VkFence fence) const {
  const size_t count = submits_separately_ ? 1 : pending_.size() - submitted_;
  const std::scoped_lock lock(context_.submitting);
  if (submitted_ == pending_.size()) return vk().QueueSubmit(context_.queue, 0, nullptr, fence);
  VkResult result = VK_SUCCESS;
  for (size_t first = submitted_; first < pending_.size() && result == VK_SUCCESS; first += count) {
    const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = static_cast<uint32_t>(count),
                               .pCommandBuffers = &pending_[first]};
    result = vk().QueueSubmit(context_.queue, 1, &info, first + count == pending_.size() ? fence : VkFence{});
  }
  return result;
}

void CommandQueue::flush(VkFence fence) {
  const VkResult result = submit_gathered(fence);
  if (result != VK_SUCCESS) pending_.clear();
  submitted_ = pending_.size();
  check_work(result, "submit work");
}

void CommandQueue::wait_for(VkFence fence, VkCommandBuffer last) {
  await(fence);
  check(vk().ResetFences(context_.device, 1, &fence), "reset a fence");
  const auto found = std::ranges::find(pending_, last);
  if (std::cmp_greater_equal(found - pending_.begin(), submitted_)) return;  // A `wait` came in between.
  submitted_ -= found - pending_.begin() + 1;
  pending_.erase(pending_.begin(), found + 1);
}

void CommandQueue::wait() {
  if (pending_.empty()) return;
  flush(fences_[0].get());
  pending_.clear();
  submitted_ = 0;
  check(vk().ResetFences(context_.device, 1, &fences_[1].get()), "reset a fence");
  std::swap(fences_[0], fences_[1]);
  await(fences_[1].get());
}

// Waking from sleep takes tens of microseconds, which matters only to a short run. A CPU driver needs the core.
void CommandQueue::await(VkFence fence) const {
  using Clock = std::chrono::steady_clock;
  const auto give_up = Clock::now() + std::chrono::milliseconds(context_.target.is_cpu ? 0 : 4);
  VkResult status = VK_NOT_READY;
  while (status == VK_NOT_READY && Clock::now() < give_up) status = vk().GetFenceStatus(context_.device, fence);
  while (status == VK_NOT_READY || status == VK_TIMEOUT) {
    status = vk().WaitForFences(context_.device, 1, &fence, VK_TRUE, std::numeric_limits<uint64_t>::max());
  }
  check_work(status, "finish its work");
}

Commands::Commands(CommandQueue& queue, const std::function<void(VkCommandBuffer)>& record) : queue_(queue) {
  const VkCommandBufferAllocateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = queue.pool(), .commandBufferCount = 1};
  check(vk().AllocateCommandBuffers(queue.context().device, &info, &commands_), "make a command buffer");
  // After a failure from here on, the buffer goes with its pool.
  const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vk().BeginCommandBuffer(commands_, &begin), "record commands");
  barrier(commands_, kKernelsAndCopies, kKernelsAndCopies);
  record(commands_);
  check(vk().EndCommandBuffer(commands_), "record commands");
}

Commands::~Commands() {
  try {
    if (is_pending()) queue_.wait();
  } catch (const RunError&) {  // NOLINT(bugprone-empty-catch): a lost device fails the next wait as well.
  }
  vk().FreeCommandBuffers(queue_.context().device, queue_.pool(), 1, &commands_);
}

void barrier(VkCommandBuffer commands, const Access& before, const Access& after) {
  const VkMemoryBarrier memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                  .srcAccessMask = before.writes,
                                  .dstAccessMask = after.reads | after.writes};
  vk().CmdPipelineBarrier(commands, before.stages, after.stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace litefuse::vulkan
