#include "backends/opencl/resources.h"

#include <utility>
#include <vector>

#include "backends/opencl/image.h"
#include "base/error.h"
#include "device/submissions.h"

namespace litefuse::opencl {
namespace {

Owned<MemoryHandle> create_memory(const Context& context, uint64_t flags, size_t bytes) {
  const std::string action = fmt::format("allocate {} bytes", bytes);
  return Owned<MemoryHandle>(create(action.c_str(), driver().memory_create, context.handle, flags, bytes, nullptr));
}

class Memory final : public StagedBuffer {
 public:
  Memory(CommandQueue& queue, size_t bytes, bool staged)
      : StagedBuffer(queue),
        tracker_(queue),
        queue_(queue.handle()),
        memory_(create_memory(queue.context(), kMemoryReadWrite, bytes)) {
    if (!staged) return;
    // A mapped host buffer is how OpenCL hands out pinned memory.
    pinned_ = create_memory(queue.context(), kMemoryReadWrite | kMemoryOnHost, bytes);
    mapped_ =
        create("map a buffer", driver().map, queue_, pinned_.get(), 1, kMapReadWrite, 0, bytes, 0, nullptr, nullptr);
    stage_through({static_cast<std::byte*>(mapped_), bytes});
  }

  ~Memory() override {
    if (mapped_ != nullptr) driver_.unmap(queue_, pinned_.get(), mapped_, 0, nullptr, nullptr);
    driver_.finish(queue_);
  }

  MemoryHandle handle() const { return memory_.get(); }

  void copy_from(Buffer& source, size_t bytes) override {
    if (bytes == 0) return;
    tracker_.note_submission();  // Like a kernel, it outdates what the host has fetched.
    check(driver_.copy(queue_, dynamic_cast<Memory&>(source).handle(), handle(), 0, 0, bytes, 0, nullptr, nullptr),
          "copy on the device");
  }

 private:
  void queue_upload(size_t offset, std::span<const std::byte> bytes) override {
    check(driver_.upload(queue_, handle(), 0, offset, bytes.size(), bytes.data(), 0, nullptr, nullptr),
          "copy to the device");
    check(driver_.flush(queue_), "start a copy");
  }

  void queue_download(std::span<std::byte> bytes) override {
    check(driver_.download(queue_, handle(), 0, 0, bytes.size(), bytes.data(), 0, nullptr, nullptr),
          "copy from the device");
  }

  const Driver& driver_ = driver();
  Queue& tracker_;
  QueueHandle queue_;
  Owned<MemoryHandle> memory_;
  Owned<MemoryHandle> pinned_;
  void* mapped_ = nullptr;
};

void build(const Context& context, ProgramHandle program, const KernelSource& source) {
  const Status status =
      driver().program_build(program, 1, &context.device, context.build_options.c_str(), nullptr, nullptr);
  if (status == kSuccess) return;
  // A kernel that needs too many registers fails to build just as a malformed one does.
  throw KernelRefused(fmt::format("OpenCL could not compile kernel {} (error {}):\n{}", source.name, status,
                                  query_text(driver().program_build_info, program, context.device, kProgramBuildLog)),
                      source);
}

Owned<ProgramHandle> build_from_source(const Context& context, const KernelSource& source) {
  const char* text = source.text.c_str();
  Owned<ProgramHandle> program(
      create("take a kernel", driver().program_from_source, context.handle, 1, &text, nullptr));
  build(context, program.get(), source);
  return program;
}

Owned<ProgramHandle> build_from_binary(const Context& context, const std::string& binary, const KernelSource& source) {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<ProgramHandle> program(create("load a kernel", driver().program_from_binary, context.handle, 1, &context.device,
                                      &size, &bytes, nullptr));
  build(context, program.get(), source);
  return program;
}

// On Mali and Adreno, a kernel that takes many registers allows fewer threads than the device does.
void check_group_size(const Context& context, ProgramHandle program, const KernelSource& source) {
  // NVIDIA's driver may answer 256 for any kernel, and fits the registers to the required size.
  if (context.target.vendor == Vendor::kNvidia) return;
  const Owned<KernelHandle> kernel(create("create a kernel", driver().kernel_create, program, source.name.c_str()));
  size_t most = 0;
  check(driver().kernel_group_info(kernel.get(), context.device, kKernelMaxGroupSize, sizeof(most), &most, nullptr),
        "query a kernel");
  if (std::cmp_greater_equal(most, source.threads)) return;
  throw KernelRefused(fmt::format("{} needs workgroups of {} threads, but {} can run it with only {}", source.name,
                                  source.threads, context.target.name, most),
                      source);
}

struct BuiltProgram final : LoadedKernel {
  Owned<ProgramHandle> program;
  std::string name;
  size_t threads = 1;
};

struct BoundKernel {
  Owned<KernelHandle> kernel;
  const BuiltProgram* program;
  size_t total_threads;
  size_t first_thread;
  bool flushes = false;  // It ends a submission to a GPU that limits them.
};

BoundKernel bind(const Launch& launch, const LaunchPart& part, const Target& target) {
  const auto& built = dynamic_cast<const BuiltProgram&>(*launch.kernel);
  Owned<KernelHandle> kernel(
      create("create a kernel", driver().kernel_create, built.program.get(), built.name.c_str()));
  uint32_t index = 0;
  for (const Binding& binding : launch.bindings) {
    const auto* image = dynamic_cast<const Image*>(binding.buffer);
    MemoryHandle memory = image != nullptr ? image->handle() : dynamic_cast<const Memory&>(*binding.buffer).handle();
    const auto offset = static_cast<uint64_t>(binding.offset);
    check(driver().kernel_set_argument(kernel.get(), index++, sizeof(MemoryHandle), &memory), "set an argument");
    if (image != nullptr) continue;
    const auto narrow = static_cast<uint32_t>(offset);
    check(target.int64 ? driver().kernel_set_argument(kernel.get(), index++, sizeof(offset), &offset)
                       : driver().kernel_set_argument(kernel.get(), index++, sizeof(narrow), &narrow),
          "set an argument");
  }
  return {std::move(kernel), &built, built.threads * static_cast<size_t>(part.workgroups),
          built.threads * static_cast<size_t>(part.first_workgroup)};
}

void enqueue(QueueHandle queue, const BoundKernel& bound, EventHandle* event) {
  const Status status =
      driver().launch(queue, bound.kernel.get(), 1, bound.first_thread > 0 ? &bound.first_thread : nullptr,
                      &bound.total_threads, &bound.program->threads, 0, nullptr, event);
  if (status != kSuccess) raise(status, "launch kernel " + bound.program->name);
  if (bound.flushes) check(driver().flush(queue), "start its work");
}

uint64_t nanoseconds(const Owned<EventHandle>& event, uint32_t moment) {
  uint64_t value = 0;
  check(driver().event_time(event.get(), moment, sizeof(value), &value, nullptr), "read a timer");
  return value;
}

class LaunchList final : public Recording {
 public:
  LaunchList(CommandQueue& queue, std::span<const Launch> launches, const Target& target) : queue_(queue) {
    for (const Submission& submission : split_into_submissions(launches, target)) {
      for (const LaunchPart& part : submission) kernels_.push_back(bind(launches[part.launch], part, target));
      if (!kernels_.empty()) kernels_.back().flushes = target.max_submission_flops > 0;
    }
  }

  void submit() override {
    queue_.note_submission();
    for (const BoundKernel& kernel : kernels_) enqueue(queue_.handle(), kernel, nullptr);
  }

  // Profiling slows every launch, so it has a queue of its own.
  double time(int repeats) override {
    if (kernels_.empty()) return 0;
    queue_.note_submission();
    queue_.wait();
    CommandQueue timed(queue_.context(), kQueueProfiling);
    timed.note_submission();
    std::vector<Owned<EventHandle>> ends;
    const size_t count = kernels_.size() * repeats;
    for (size_t i = 0; i < count; ++i) {
      EventHandle event = nullptr;
      enqueue(timed.handle(), kernels_[i % kernels_.size()], i == 0 || i + 1 == count ? &event : nullptr);
      if (event != nullptr) ends.emplace_back(event);
    }
    timed.wait();
    const uint64_t elapsed = nanoseconds(ends.back(), kProfilingEnd) - nanoseconds(ends.front(), kProfilingStart);
    return static_cast<double>(elapsed) / 1000 / repeats;
  }

 private:
  CommandQueue& queue_;
  std::vector<BoundKernel> kernels_;
};

}  // namespace

CommandQueue::CommandQueue(const Context& context, uint64_t properties)
    : context_(context),
      queue_(create("create a queue", driver().queue_create, context.handle, context.device, properties)) {}

void CommandQueue::drain() {
  const Status status = driver().finish(handle());
  if (status != kSuccess) *context_.is_lost = true;
  check(status, "finish its work");
}

std::unique_ptr<Buffer> allocate_buffer(CommandQueue& queue, size_t bytes, bool staged) {
  return std::make_unique<Memory>(queue, bytes, staged);
}

std::string compile_program(const Context& context, const KernelSource& source) {
  if (context.recompiles_binaries) return {};
  const Owned<ProgramHandle> program = build_from_source(context, source);
  size_t size = 0;
  check(driver().program_info(program.get(), kProgramBinarySizes, sizeof(size), &size, nullptr), "give a binary");
  std::string binary(size, '\0');
  char* destination = binary.data();
  check(driver().program_info(program.get(), kProgramBinaries, sizeof(destination), &destination, nullptr),
        "give a binary");
  return binary;
}

std::unique_ptr<LoadedKernel> load_program(const Context& context, const KernelSource& source,
                                           const std::string& binary) {
  auto built = std::make_unique<BuiltProgram>();
  built->program = binary.empty() ? build_from_source(context, source) : build_from_binary(context, binary, source);
  check_group_size(context, built->program.get(), source);
  built->name = source.name;
  built->threads = source.threads;
  return built;
}

std::unique_ptr<Recording> record_launches(CommandQueue& queue, std::span<const Launch> launches,
                                           const Target& target) {
  return std::make_unique<LaunchList>(queue, launches, target);
}

}  // namespace litefuse::opencl
