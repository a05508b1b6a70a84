#include "backends/metal/pipeline.h"

#include <algorithm>
#include <utility>

#include "backends/metal/resources.h"
#include "base/arithmetic.h"

namespace litefuse::metal {
namespace {

Object compile_function(const Object& device, const KernelSource& source) {
  const Runtime& runtime = device.runtime();
  const Object options = make_object(runtime, "MTLCompileOptions");
  options.send(kSetFastMath, false);
  options.send(kSetLanguageVersion, kLanguageVersion24);
  Id error = nullptr;  // Also set for mere warnings.
  const Object library = device.send(kNewLibrary, make_string(runtime, source.text).id(), options.id(), &error);
  if (!library) fail("Metal cannot compile {}: {}", source.name, describe_error(Object::retained(runtime, error)));
  Object function = library.send(kNewFunction, make_string(runtime, source.name).id());
  if (!function) fail("Metal finds no kernel {} in its source", source.name);
  return function;
}

// Metal skips a dispatch that breaks a limit, and reports nothing.
void check_limits(const Object& state, const Target& target, const KernelSource& source) {
  if (const Count most = state.send(kMaxThreads); std::cmp_less(most, source.threads)) {
    throw KernelRefused(fmt::format("{} needs workgroups of {} threads, but {} can run it with only {}", source.name,
                                    source.threads, target.name, most),
                        source);
  }
  if (const Count width = state.send(kExecutionWidth);
      target.subgroup_size > 0 && std::cmp_not_equal(width, target.subgroup_size)) {
    fail("{} needs subgroups of {} threads, but {} gives it {}", source.name, target.subgroup_size, target.name, width);
  }
  if (source.shared_bytes > target.max_shared_bytes) {
    fail("{} needs {} bytes of shared memory, but {} has {}", source.name, source.shared_bytes, target.name,
         target.max_shared_bytes);
  }
}

// A command buffer runs only once, so each submission is encoded anew.
class EncodedRecording final : public Recording {
 public:
  EncodedRecording(Queue& queue, std::span<const Launch> launches) : queue_(queue) {
    int first_running = 0;  // Every launch before it is behind a barrier.
    for (const Launch& launch : launches) {
      const auto& pipeline = dynamic_cast<const Pipeline&>(*launch.kernel);
      ensure(launch.bindings.size() == pipeline.parameters.size(), "a launch needs a binding for each parameter");
      const bool waits = std::ranges::any_of(launch.after, [&](int earlier) { return earlier >= first_running; });
      if (waits) first_running = static_cast<int>(steps_.size());
      Step step{&pipeline, static_cast<Count>(launch.workgroups), waits};
      for (size_t i = 0; i < launch.bindings.size(); ++i) {
        const Binding& binding = launch.bindings[i];
        auto& list = pipeline.parameters[i].storage == Storage::kBuffer ? step.buffers : step.textures;
        list.push_back({dynamic_cast<const Resource&>(*binding.buffer).bindable().id(), binding.offset});
      }
      steps_.push_back(std::move(step));
    }
  }

  void submit() override {
    const AutoreleasePool pool(queue_.runtime());
    commit(1);
  }

  double time(int repeats) override {
    const AutoreleasePool pool(queue_.runtime());
    queue_.wait();
    const Object commands = commit(repeats);
    queue_.wait();
    return (commands.send(kGpuEndTime) - commands.send(kGpuStartTime)) * 1e6 / repeats;
  }

  std::string description() const override {
    return fmt::format("one command buffer with {} barriers", std::ranges::count(steps_, true, &Step::waits));
  }

 private:
  struct Argument {
    Id resource;
    int64_t offset;
  };

  struct Step {
    const Pipeline* pipeline;
    Count workgroups;
    bool waits;
    std::vector<Argument> buffers;
    std::vector<Argument> textures;
  };

  Object commit(int runs) {
    Object commands = queue_.new_commands();
    for (int run = 0; run < runs; ++run) {
      const Encoder encoder(commands.send(kComputeEncoder, kDispatchConcurrent));
      for (const Step& step : steps_) encode(encoder, step);
    }
    queue_.commit(commands);
    return commands;
  }

  static void encode(const Encoder& encoder, const Step& step) {
    const Pipeline& pipeline = *step.pipeline;
    if (step.waits) encoder->send(kMemoryBarrier, kBarrierBuffersAndTextures);
    encoder->send(kSetPipeline, pipeline.state.id());
    for (size_t i = 0; i < step.buffers.size(); ++i) {
      encoder->send(kSetBuffer, step.buffers[i].resource, step.buffers[i].offset, i);
    }
    for (size_t i = 0; i < step.textures.size(); ++i) encoder->send(kSetTexture, step.textures[i].resource, i);
    if (pipeline.shared_bytes > 0) encoder->send(kSetThreadgroupMemory, round_up(pipeline.shared_bytes, 16), 0);
    encoder->send(kDispatch, {step.workgroups, 1, 1}, {static_cast<Count>(pipeline.threads), 1, 1});
  }

  Queue& queue_;
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Pipeline> build_pipeline(const Object& device, const Target& target, const KernelSource& source) {
  const AutoreleasePool pool(device.runtime());
  auto pipeline = std::make_unique<Pipeline>();
  Id error = nullptr;
  pipeline->state = device.send(kNewPipeline, compile_function(device, source).id(), &error);
  if (!pipeline->state) {
    fail("Metal cannot load {}: {}", source.name, describe_error(Object::retained(device.runtime(), error)));
  }
  check_limits(pipeline->state, target, source);
  pipeline->threads = source.threads;
  pipeline->shared_bytes = source.shared_bytes;
  pipeline->parameters = source.parameters;
  return pipeline;
}

std::unique_ptr<Recording> record_launches(Queue& queue, std::span<const Launch> launches) {
  return std::make_unique<EncodedRecording>(queue, launches);
}

}  // namespace litefuse::metal
