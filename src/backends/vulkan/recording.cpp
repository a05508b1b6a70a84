#include "backends/vulkan/recording.h"

#include <chrono>
#include <list>
#include <map>

#include "backends/vulkan/memory.h"
#include "backends/vulkan/pipeline.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "device/submissions.h"

namespace litefuse::vulkan {
namespace {

const Pipeline& pipeline_of(const Launch& launch) { return static_cast<const Pipeline&>(*launch.kernel); }

Owned<VkDescriptorPool> make_pool(VkDevice device, std::span<const Launch> launches) {
  // A pool may not be empty.
  std::map<VkDescriptorType, uint32_t> counts = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1}};
  for (const Launch& launch : launches) {
    for (const VkDescriptorType type : pipeline_of(launch).descriptors()) ++counts[type];
  }
  std::vector<VkDescriptorPoolSize> sizes;
  sizes.reserve(counts.size());
  for (const auto& [type, count] : counts) sizes.push_back({type, count});
  const VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                           .maxSets = static_cast<uint32_t>(launches.size() + 1),
                                           .poolSizeCount = static_cast<uint32_t>(sizes.size()),
                                           .pPoolSizes = sizes.data()};
  return {"make a descriptor pool", device, info, vk().CreateDescriptorPool, vk().DestroyDescriptorPool};
}

VkDescriptorSet bind_arguments(const Context& context, VkDescriptorPool pool, const Launch& launch) {
  const Pipeline& pipeline = pipeline_of(launch);
  ensure(launch.bindings.size() == pipeline.descriptors().size(), "a launch has the wrong number of arguments");
  VkDescriptorSetLayout layout = pipeline.set_layout();
  const VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = pool,
                                            .descriptorSetCount = 1,
                                            .pSetLayouts = &layout};
  VkDescriptorSet set{};
  check(vk().AllocateDescriptorSets(context.device, &info, &set), "bind a kernel's arguments");
  for (uint32_t i = 0; i < launch.bindings.size(); ++i) {
    const Binding& binding = launch.bindings[i];
    const VkDescriptorType type = pipeline.descriptors()[i];
    if (type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER && binding.bytes > context.target.max_allocation_bytes) {
      fail("a kernel needs a buffer of {} bytes, and {} binds at most {}", binding.bytes, context.target.name,
           context.target.max_allocation_bytes);
    }
    const Views& views = views_of(*binding.buffer);
    const VkDescriptorImageInfo image = {.imageView = views.image, .imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    const VkDescriptorBufferInfo buffer = {
        views.buffer, static_cast<VkDeviceSize>(binding.offset),
        static_cast<VkDeviceSize>(round_up(std::max<int64_t>(binding.bytes, 1), 16))};
    // The type says which of the three counts.
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = set,
                                        .dstBinding = i,
                                        .descriptorCount = 1,
                                        .descriptorType = type,
                                        .pImageInfo = &image,
                                        .pBufferInfo = &buffer,
                                        .pTexelBufferView = &views.texels};
    vk().UpdateDescriptorSets(context.device, 1, &write, 0, nullptr);
  }
  return set;
}

struct Dispatch {
  const Pipeline* pipeline;
  VkDescriptorSet arguments;
  std::array<uint32_t, 2> first;  // Workgroups form a 2D grid where one axis cannot hold them.
  std::array<uint32_t, 2> count;
};

Dispatch dispatch_of(const Context& context, const Launch& launch, VkDescriptorSet arguments, const LaunchPart& part) {
  const int64_t rows =
      ceil_div(launch.workgroups, int64_t{context.capabilities.general.limits.maxComputeWorkGroupCount[0]});
  const int64_t columns = ceil_div(launch.workgroups, rows);
  Dispatch dispatch{&pipeline_of(launch), arguments, {}, {static_cast<uint32_t>(columns), static_cast<uint32_t>(rows)}};
  // A part takes the rows that begin within it.
  const size_t axis = rows > 1 ? 1 : 0;
  const int64_t unit = rows > 1 ? columns : 1;
  dispatch.first.at(axis) = ceil_div(part.first_workgroup, unit);
  dispatch.count.at(axis) = ceil_div(part.first_workgroup + part.workgroups, unit) - dispatch.first.at(axis);
  return dispatch;
}

using Level = std::vector<Dispatch>;
using Levels = std::vector<Level>;

// The levels of each command buffer.
std::vector<Levels> prepare(const Context& context, VkDescriptorPool pool, std::span<const Launch> launches,
                            const Target& target) {
  std::vector<Launch> ordered;
  std::vector<size_t> level_of;
  std::vector<VkDescriptorSet> arguments;
  const std::vector<std::vector<size_t>> members = launch_levels(launches);
  for (size_t level = 0; level < members.size(); ++level) {
    for (const size_t i : members[level]) {
      ordered.push_back(launches[i]);
      level_of.push_back(level);
      arguments.push_back(bind_arguments(context, pool, launches[i]));
    }
  }
  std::vector<Levels> buffers;
  for (const Submission& submission : split_into_submissions(ordered, target)) {
    Levels& levels = buffers.emplace_back();
    for (size_t i = 0; i < submission.size(); ++i) {
      const size_t launch = submission[i].launch;
      if (i == 0 || level_of[launch] != level_of[submission[i - 1].launch]) levels.emplace_back();
      levels.back().push_back(dispatch_of(context, ordered[launch], arguments[launch], submission[i]));
    }
  }
  return buffers;
}

void record(VkCommandBuffer commands, const Dispatch& dispatch) {
  const auto& [pipeline, arguments, first, count] = dispatch;
  vk().CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle());
  vk().CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout(), 0, 1, &arguments, 0,
                             nullptr);
  if (first[0] == 0 && first[1] == 0) return vk().CmdDispatch(commands, count[0], count[1], 1);
  vk().CmdDispatchBase(commands, first[0], first[1], 0, count[0], count[1], 1);
}

void record(VkCommandBuffer commands, const Levels& levels, int repeats) {
  for (size_t step = 0; step < repeats * levels.size(); ++step) {
    if (step > 0) barrier(commands, kKernels, kKernels);
    for (const Dispatch& dispatch : levels[step % levels.size()]) record(commands, dispatch);
  }
}

class CommandRecording final : public Recording {
 public:
  CommandRecording(CommandQueue& queue, std::span<const Launch> launches, const Target& target)
      : queue_(queue),
        pool_(make_pool(queue.context().device, launches)),
        buffers_(prepare(queue.context(), pool_.get(), launches, target)),
        limited_(target.max_submission_flops > 0) {
    if (limited_) queue.submit_separately();
    for (const Levels& levels : buffers_)
      once_.emplace_back(queue, [&](VkCommandBuffer commands) { record(commands, levels, 1); });
  }

  void submit() override {
    for (const Commands& commands : once_) commands.push();
    queue_.note_run();
  }

  double time(int repeats) override {
    queue_.wait();
    queue_.note_run();
    return (queue_.context().timestamp_bits > 0 ? time_on_device(repeats) : time_on_host(repeats)) / repeats;
  }

  std::string description() const override {
    if (buffers_.size() > 1) return fmt::format("{} command buffers", buffers_.size());
    return fmt::format("one command buffer with {} barriers", std::max<size_t>(buffers_[0].size(), 1) - 1);
  }

 private:
  using Hook = std::function<void(VkCommandBuffer)>;

  // All runs share one command buffer, unless submissions are limited.
  std::list<Commands> record_runs(int repeats, const Hook& before, const Hook& after) const {
    const size_t count = limited_ ? repeats * buffers_.size() : 1;
    std::list<Commands> runs;
    for (size_t i = 0; i < count; ++i) {
      runs.emplace_back(queue_, [&](VkCommandBuffer commands) {
        if (i == 0 && before) before(commands);
        record(commands, buffers_[i % buffers_.size()], limited_ ? 1 : repeats);
        if (i + 1 == count && after) after(commands);
      });
    }
    return runs;
  }

  void run(const std::list<Commands>& runs) const {
    for (const Commands& commands : runs) commands.push();
    queue_.wait();
  }

  double time_on_device(int repeats) const {
    const Context& context = queue_.context();
    const VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2};
    const Owned<VkQueryPool> stamps("make timestamps", context.device, info, vk().CreateQueryPool,
                                    vk().DestroyQueryPool);
    const auto stamp = [&](VkCommandBuffer commands, uint32_t query) {
      vk().CmdResetQueryPool(commands, stamps.get(), query, 1);
      vk().CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stamps.get(), query);
    };
    run(record_runs(
        repeats, [&](VkCommandBuffer commands) { stamp(commands, 0); },
        [&](VkCommandBuffer commands) { stamp(commands, 1); }));
    std::array<uint64_t, 2> ticks{};
    check(vk().GetQueryPoolResults(context.device, stamps.get(), 0, 2, sizeof(ticks), ticks.data(), sizeof(ticks[0]),
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read timestamps");
    const uint64_t elapsed = (ticks[1] - ticks[0]) & ~uint64_t{0} >> (64 - context.timestamp_bits);
    return static_cast<double>(elapsed) * context.capabilities.general.limits.timestampPeriod / 1000;
  }

  double time_on_host(int repeats) const {
    const std::list<Commands> runs = record_runs(repeats, {}, {});
    const auto start = std::chrono::steady_clock::now();
    run(runs);
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }

  CommandQueue& queue_;
  Owned<VkDescriptorPool> pool_;
  std::vector<Levels> buffers_;
  bool limited_;
  std::list<Commands> once_;
};

}  // namespace

std::vector<std::vector<size_t>> launch_levels(std::span<const Launch> launches) {
  std::vector<std::vector<size_t>> levels;
  std::vector<size_t> level_of(launches.size());
  for (size_t i = 0; i < launches.size(); ++i) {
    for (const int earlier : launches[i].after) level_of[i] = std::max(level_of[i], level_of.at(earlier) + 1);
    levels.resize(std::max(levels.size(), level_of[i] + 1));
    levels[level_of[i]].push_back(i);
  }
  return levels;
}

std::unique_ptr<Recording> record_launches(CommandQueue& queue, std::span<const Launch> launches,
                                           const Target& target) {
  return std::make_unique<CommandRecording>(queue, launches, target);
}

}  // namespace litefuse::vulkan
