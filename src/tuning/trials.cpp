#include "tuning/trials.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "runtime/exec/kernel_loader.h"
#include "tuning/stopwatch.h"

namespace litefuse {
namespace {

constexpr double kChainMicroseconds = 120;
constexpr int kShortestChain = 2;
constexpr int kLongestChain = 40;
constexpr int kRepeats = 3;

int64_t bytes_behind(const compiler::FusionGroup& group, TensorId id) {
  int64_t count = element_count(group.graph.shape(id));
  for (const Embedding& embedding : group.locations[id].embeddings) count = count / embedding.run * embedding.stride;
  return count * byte_size(group.locations[id].element);
}

// Small numbers of both signs, whether they are read as fp16 or as fp32. Zeros would run unusually fast.
std::vector<uint64_t> plausible_data(int64_t bytes) {
  std::vector<uint64_t> words(bytes / sizeof(uint64_t));
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] = (hash_combine(i, i << 20U) & 0x87FF87FF87FF87FFULL) | 0x2800280028002800ULL;
  }
  return words;
}

// False if the work throws. A failed trial is no error, since other candidates remain.
bool attempt(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const RunError&) {
    return false;
  } catch (const InternalError&) {
    return false;
  }
}

}  // namespace

Binding TrialRunner::scratch(size_t parameter, int64_t bytes) {
  buffers_.resize(std::max(buffers_.size(), parameter + 1));
  sizes_.resize(buffers_.size());
  if (sizes_[parameter] < bytes) {
    constexpr int64_t kSmallest = 1 << 20;
    const auto roomy = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(bytes, kSmallest))));
    const int64_t size = std::min(roomy, device_.target().max_allocation_bytes);
    if (size < bytes) fail("a trial needs more memory than the device can allocate");
    buffers_[parameter] = device_.allocate(size, BufferUse::kResident);
    sizes_[parameter] = size;
    const std::vector<uint64_t> data = plausible_data(sizes_[parameter]);
    buffers_[parameter]->write(std::as_bytes(std::span(data)));
  }
  return {buffers_[parameter].get(), 0, sizes_[parameter]};
}

double TrialRunner::time(const Trial& trial, const LoadedKernel& kernel) {
  // Inputs, outputs and constants never share a scratch buffer, so that what a kernel reads stays finite.
  constexpr size_t kKinds = 3;
  const Graph& graph = trial.group->graph;
  Launch launch{.kernel = &kernel, .workgroups = trial.plan->workgroups};
  std::vector<std::unique_ptr<Buffer>> own;  // Images and constant memory are whole allocations.
  const auto bind_own = [&](std::unique_ptr<Buffer> buffer, int64_t bytes) {
    const std::vector<uint64_t> data = plausible_data(round_up(bytes, int64_t{sizeof(uint64_t)}));
    buffer->write(std::as_bytes(std::span(data)).first(bytes));
    launch.bindings.push_back({buffer.get(), 0, bytes});
    own.push_back(std::move(buffer));
  };
  const auto bind_image = [&](const ImageFormat& format) { bind_own(device_.allocate_image(format), format.bytes()); };
  for (size_t kind = 0; kind < 2; ++kind) {
    const std::vector<TensorId>& tensors = kind == 0 ? graph.inputs : graph.outputs;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (const auto& image = trial.group->locations[tensors[i]].image) {
        bind_image(image->format);
      } else {
        launch.bindings.push_back(scratch(i * kKinds + kind, bytes_behind(*trial.group, tensors[i])));
      }
    }
  }
  const std::vector<compiler::PackedConstant> constants = trial.plan->packed_constants(*trial.group);
  size_t shared = 0;
  for (const TensorId id : trial.group->shared_constants()) {
    const auto constant = std::ranges::find(constants, id, &compiler::PackedConstant::tensor);
    ensure(constant != constants.end(), "a kernel has no layout for shared weights");
    launch.bindings.push_back(scratch(++shared * kKinds + 2, constant->shared_bytes));
  }
  if (const int64_t bytes = trial.plan->constant_bytes; bytes > 0) {
    if (trial.plan->constant_space) {
      bind_own(device_.allocate(bytes, BufferUse::kResident), bytes);
    } else {
      launch.bindings.push_back(scratch(2, bytes));
    }
  }
  for (const compiler::PackedConstant& constant : constants) {
    if (constant.image) bind_image(*constant.image);
  }

  const int length =
      std::clamp(static_cast<int>(kChainMicroseconds / trial.plan->microseconds), kShortestChain, kLongestChain);
  std::vector<Launch> chain(length, launch);
  for (int i = 1; i < length; ++i) chain[i].after = {i - 1};
  const std::unique_ptr<Recording> recording = device_.record(chain);
  recording->time(1);
  return std::min(recording->time(kRepeats), recording->time(kRepeats)) / length;
}

void TrialRunner::measure(std::span<Trial> trials) {
  KernelLoader loader(device_, "");
  std::vector<std::unique_ptr<LoadedKernel>> loaded(trials.size());
  parallel_for(trials.size(), [&](size_t i) {
    attempt([&] { loaded[i] = loader.load(trials[i].plan->generate(*trials[i].group, device_.target(), 0)); });
  });
  // A GPU that idled while they compiled has lowered its clock.
  constexpr double kWarmUpSeconds = 0.06;
  const Stopwatch watch;
  for (size_t i = 0; i < trials.size(); ++i) {
    const bool warms_up = loaded[i] && !device_.target().is_cpu;
    while (warms_up && watch.seconds() < kWarmUpSeconds && attempt([&] { time(trials[i], *loaded[i]); })) {
    }
    trials[i].microseconds = kFailedTrial;
    if (loaded[i]) attempt([&] { trials[i].microseconds = time(trials[i], *loaded[i]); });
  }
}

}  // namespace litefuse
