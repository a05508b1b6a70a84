#include "backends/opencl/resources.h"

#include <utility>
#include <vector>

#include "backends/opencl/image.h"
#include "base/error.h"
#include "device/submissions.h"

namespace litefuse::opencl {
namespace {

Owned<cl_mem> create_memory(const Context& context, uint64_t flags, size_t bytes) {
  const std::string action = fmt::format("allocate {} bytes", bytes);
  return Owned<cl_mem>(create(action.c_str(), driver().clCreateBuffer, context.handle, flags, bytes, nullptr));
}

class Memory final : public StagedBuffer {
 public:
  Memory(CommandQueue& queue, size_t bytes, bool staged)
      : StagedBuffer(queue),
        tracker_(queue),
        queue_(queue.handle()),
        memory_(create_memory(queue.context(), CL_MEM_READ_WRITE, bytes)) {
    if (!staged) return;
    // A mapped host buffer is how OpenCL hands out pinned memory.
    pinned_ = create_memory(queue.context(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes);
    mapped_ = create("map a buffer", driver().clEnqueueMapBuffer, queue_, pinned_.get(), 1, CL_MAP_READ | CL_MAP_WRITE,
                     0, bytes, 0, nullptr, nullptr);
    stage_through({static_cast<std::byte*>(mapped_), bytes});
  }

  ~Memory() override {
    if (mapped_ != nullptr) driver_.clEnqueueUnmapMemObject(queue_, pinned_.get(), mapped_, 0, nullptr, nullptr);
    driver_.clFinish(queue_);
  }

  cl_mem handle() const { return memory_.get(); }

  void copy_from(Buffer& source, size_t bytes) override {
    if (bytes == 0) return;
    tracker_.note_submission();  // Like a kernel, it outdates what the host has fetched.
    check(driver_.clEnqueueCopyBuffer(queue_, dynamic_cast<Memory&>(source).handle(), handle(), 0, 0, bytes, 0, nullptr,
                                      nullptr),
          "copy on the device");
  }

 private:
  void queue_upload(size_t offset, std::span<const std::byte> bytes) override {
    check(driver_.clEnqueueWriteBuffer(queue_, handle(), 0, offset, bytes.size(), bytes.data(), 0, nullptr, nullptr),
          "copy to the device");
    check(driver_.clFlush(queue_), "start a copy");
  }

  void queue_download(size_t offset, std::span<std::byte> bytes) override {
    check(driver_.clEnqueueReadBuffer(queue_, handle(), 0, offset, bytes.size(), bytes.data(), 0, nullptr, nullptr),
          "copy from the device");
    if (offset > 0) check(driver_.clFlush(queue_), "start a copy");
  }

  const Driver& driver_ = driver();
  Queue& tracker_;
  cl_command_queue queue_;
  Owned<cl_mem> memory_;
  Owned<cl_mem> pinned_;
  void* mapped_ = nullptr;
};

void build(const Context& context, cl_program program, const KernelSource& source) {
  const cl_int status =
      driver().clBuildProgram(program, 1, &context.device, context.build_options.c_str(), nullptr, nullptr);
  if (status == CL_SUCCESS) return;
  // A kernel that needs too many registers fails to build just as a malformed one does.
  throw KernelRefused(
      fmt::format("OpenCL could not compile kernel {} (error {}):\n{}", source.name, status,
                  query_text(driver().clGetProgramBuildInfo, program, context.device, CL_PROGRAM_BUILD_LOG)),
      source);
}

Owned<cl_program> build_from_source(const Context& context, const KernelSource& source) {
  const char* text = source.text.c_str();
  Owned<cl_program> program(
      create("take a kernel", driver().clCreateProgramWithSource, context.handle, 1, &text, nullptr));
  build(context, program.get(), source);
  return program;
}

Owned<cl_program> build_from_binary(const Context& context, const std::string& binary, const KernelSource& source) {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl_program> program(create("load a kernel", driver().clCreateProgramWithBinary, context.handle, 1,
                                   &context.device, &size, &bytes, nullptr));
  build(context, program.get(), source);
  return program;
}

// On Mali and Adreno, a kernel that takes many registers allows fewer threads than the device does.
void check_group_size(const Context& context, cl_program program, const KernelSource& source) {
  // NVIDIA's driver may answer 256 for any kernel, and fits the registers to the required size.
  if (context.target.vendor == Vendor::kNvidia) return;
  const Owned<cl_kernel> kernel(create("create a kernel", driver().clCreateKernel, program, source.name.c_str()));
  size_t most = 0;
  check(driver().clGetKernelWorkGroupInfo(kernel.get(), context.device, CL_KERNEL_WORK_GROUP_SIZE, sizeof(most), &most,
                                          nullptr),
        "query a kernel");
  if (std::cmp_greater_equal(most, source.threads)) return;
  throw KernelRefused(fmt::format("{} needs workgroups of {} threads, but {} can run it with only {}", source.name,
                                  source.threads, context.target.name, most),
                      source);
}

struct BuiltProgram final : LoadedKernel {
  Owned<cl_program> program;
  std::string name;
  size_t threads = 1;
};

struct BoundKernel {
  Owned<cl_kernel> kernel;
  const BuiltProgram* program;
  size_t total_threads;
  size_t first_thread;
  bool flushes = false;  // It ends a submission to a GPU that limits them.
};

BoundKernel bind(const Launch& launch, const LaunchPart& part, const Target& target) {
  const auto& built = dynamic_cast<const BuiltProgram&>(*launch.kernel);
  Owned<cl_kernel> kernel(create("create a kernel", driver().clCreateKernel, built.program.get(), built.name.c_str()));
  uint32_t index = 0;
  for (const Binding& binding : launch.bindings) {
    const auto* image = dynamic_cast<const Image*>(binding.buffer);
    cl_mem memory = image != nullptr ? image->handle() : dynamic_cast<const Memory&>(*binding.buffer).handle();
    const auto offset = static_cast<uint64_t>(binding.offset);
    check(driver().clSetKernelArg(kernel.get(), index++, sizeof(cl_mem), &memory), "set an argument");
    if (image != nullptr) continue;
    const auto narrow = static_cast<uint32_t>(offset);
    check(target.int64 ? driver().clSetKernelArg(kernel.get(), index++, sizeof(offset), &offset)
                       : driver().clSetKernelArg(kernel.get(), index++, sizeof(narrow), &narrow),
          "set an argument");
  }
  return {std::move(kernel), &built, built.threads * static_cast<size_t>(part.workgroups),
          built.threads * static_cast<size_t>(part.first_workgroup)};
}

void enqueue(cl_command_queue queue, const BoundKernel& bound, cl_event* event) {
  const cl_int status = driver().clEnqueueNDRangeKernel(
      queue, bound.kernel.get(), 1, bound.first_thread > 0 ? &bound.first_thread : nullptr, &bound.total_threads,
      &bound.program->threads, 0, nullptr, event);
  if (status != CL_SUCCESS) raise(status, "launch kernel " + bound.program->name);
  if (bound.flushes) check(driver().clFlush(queue), "start its work");
}

uint64_t nanoseconds(const Owned<cl_event>& event, uint32_t moment) {
  uint64_t value = 0;
  check(driver().clGetEventProfilingInfo(event.get(), moment, sizeof(value), &value, nullptr), "read a timer");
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
    CommandQueue timed(queue_.context(), CL_QUEUE_PROFILING_ENABLE);
    timed.note_submission();
    std::vector<Owned<cl_event>> ends;
    const size_t count = kernels_.size() * repeats;
    for (size_t i = 0; i < count; ++i) {
      cl_event event = nullptr;
      enqueue(timed.handle(), kernels_[i % kernels_.size()], i == 0 || i + 1 == count ? &event : nullptr);
      if (event != nullptr) ends.emplace_back(event);
    }
    timed.wait();
    const uint64_t elapsed =
        nanoseconds(ends.back(), CL_PROFILING_COMMAND_END) - nanoseconds(ends.front(), CL_PROFILING_COMMAND_START);
    return static_cast<double>(elapsed) / 1000 / repeats;
  }

 private:
  CommandQueue& queue_;
  std::vector<BoundKernel> kernels_;
};

}  // namespace

std::unique_ptr<Buffer> allocate_buffer(CommandQueue& queue, size_t bytes, bool staged) {
  return std::make_unique<Memory>(queue, bytes, staged);
}

std::string compile_program(const Context& context, const KernelSource& source) {
  if (context.recompiles_binaries) return {};
  const Owned<cl_program> program = build_from_source(context, source);
  size_t size = 0;
  check(driver().clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr),
        "give a binary");
  std::string binary(size, '\0');
  char* destination = binary.data();
  check(driver().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(destination), &destination, nullptr),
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
