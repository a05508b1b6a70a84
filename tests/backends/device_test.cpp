// The contract of device.h, on every device present, with kernels written by hand.
#include "device/device.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/error.h"
#include "emulator/emulator.h"
#include "fake_metal/fake_metal.h"
#include "ir/builder.h"
#include "print/print.h"
#include "runtime/devices.h"

namespace litefuse {
namespace {

constexpr int kThreads = 64;
constexpr int64_t kCount = int64_t{kThreads} * 2100;  // Enough for an upload in several pieces.
constexpr int64_t kBytes = kCount * 4;

// For the languages that no kernel is written in by hand.
KernelSource printed_sum_kernel(const Target& target) {
  constexpr ElementType kFloat = ElementType::kF32;
  ir::KernelBuilder k("sum", kThreads, kCount / kThreads);
  const ir::Memory a = k.global(k.add_parameter({}), 0, kFloat);
  const ir::Memory b = k.global(k.add_parameter({}), 0, kFloat);
  const ir::Memory out = k.global(k.add_parameter({.written = true}), 0, kFloat);
  const ir::Memory tile = k.shared(target.max_shared_bytes - kThreads * 4, kThreads * 4, kFloat);
  const ir::Index first = k.workgroup_id() * kThreads;
  const ir::Index opposite = kThreads - 1 - k.thread_id();
  k.store(tile, k.thread_id(), ir::Values{k.load(a, first + k.thread_id()) + k.load(b, first + k.thread_id())});
  k.barrier();
  k.store(out, first + opposite, ir::Values{k.load(tile, opposite)});
  const ir::Kernel kernel = k.finish(0);
  return {kernel.name, print_kernel(kernel, target), kThreads, kernel.shared_bytes, kernel.parameters};
}

// out = a + b, through the far end of all the shared memory that the target promises.
KernelSource sum_kernel(const Target& target) {
  if (target.language != Language::kCuda && target.language != Language::kOpenCl) return printed_sum_kernel(target);
  const int64_t slots = target.max_shared_bytes / 4;
  const char* cuda = R"(extern "C" __global__ void sum(const float* a, const float* b, float* out) {{
      extern __shared__ float tile[];
      {2}
      const int i = blockIdx.x * {0} + threadIdx.x;
      tile[{1} - 1 - threadIdx.x] = a[i] + b[i];
      __syncthreads();
      out[i ^ 1] = tile[{1} - 1 - (threadIdx.x ^ 1)];
    }})";
  const char* opencl = R"(__kernel __attribute__((reqd_work_group_size({0}, 1, 1)))
    void sum(__global const float* a, ulong at_a, __global const float* b, ulong at_b, __global float* out, ulong at) {{
      __local float tile[{1}];
      const int i = get_global_id(0);
      tile[{1} - 1 - get_local_id(0)] = a[at_a / 4 + i] + b[at_b / 4 + i];
      barrier(CLK_LOCAL_MEM_FENCE);
      out[at / 4 + (i ^ 1)] = tile[{1} - 1 - (get_local_id(0) ^ 1)];
    }})";
  const char* overlap = R"(asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");)";
  return {"sum",
          fmt::format(fmt::runtime(target.language == Language::kCuda ? cuda : opencl), kThreads, slots,
                      target.dependent_launch ? overlap : ""),
          kThreads, slots * 4};
}

class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam().starts_with("fake_metal")) {
      if (const auto reason = emulator::why_unavailable()) GTEST_SKIP() << *reason;
      device = fake_metal::find_devices({{.unified_memory = GetParam() == "fake_metal"}})[0].open();
      return;
    }
    if (std::ranges::count(backend_names(), GetParam()) == 0) GTEST_SKIP() << "this build lacks the back end";
    const BackendSurvey& survey = survey_backend(GetParam());
    if (survey.devices.empty()) GTEST_SKIP() << survey.problem;
    device = survey.devices[0].open();
  }

  std::unique_ptr<Device> device;
};

TEST_P(DeviceTest, ReplaysADiamondOfLaunchesOnNewInputs) {
  const KernelSource source = sum_kernel(device->target());
  const auto kernel = device->load(source, device->compile(source));
  const auto input = device->allocate(kBytes, BufferUse::kTransfer);
  const auto arena = device->allocate(3 * kBytes, BufferUse::kResident);
  const auto output = device->allocate(kBytes, BufferUse::kTransfer);
  const Binding x{input.get(), 0, kBytes};
  std::vector<std::unique_ptr<Buffer>> apart;
  const auto slot = [&](int i) {
    if (i == 0 || !device->target().exclusive_writes) return Binding{arena.get(), i * kBytes, kBytes};
    while (std::ssize(apart) < i) apart.push_back(device->allocate(kBytes, BufferUse::kResident));
    return Binding{apart[i - 1].get(), 0, kBytes};
  };
  const std::vector<Launch> launches = {
      {kernel.get(), kCount / kThreads, {x, x, slot(0)}, {}},
      {kernel.get(), kCount / kThreads, {slot(0), x, slot(1)}, {0}},
      {kernel.get(), kCount / kThreads, {slot(0), slot(0), slot(2)}, {0}},
      {kernel.get(), kCount / kThreads, {slot(1), slot(2), {output.get(), 0, kBytes}}, {1, 2}},
  };
  const auto recording = device->record(launches);
  RecordProperty("replay", recording->description());

  std::vector<float> values(kCount);
  std::vector<float> result(kCount);
  for (int run = 0; run < 4; ++run) {
    input->write(std::as_bytes(std::span(result)));  // The next write must win.
    std::iota(values.begin(), values.end(), static_cast<float>(run));
    input->write(std::as_bytes(std::span(values)));
    if (run == 3) {
      EXPECT_GT(recording->time(2), 0);
    } else {
      recording->submit();
    }
    if (run == 1) output->prepare_read();
    output->read(std::as_writable_bytes(std::span(result)));
    for (int64_t i = 0; i < kCount; ++i) ASSERT_EQ(result[i], 7 * values[i]) << "run " << run << ", element " << i;
    arena->read(std::as_writable_bytes(std::span(result)));
    EXPECT_EQ(result.back(), 2 * values.back());
  }
}

// CUDA makes transfers that come back part of its graph.
TEST_P(DeviceTest, TheSameTransfersRunAfterRunBringEachRunsValues) {
  if (const std::optional<KernelSource> copy = device->missing_copy_kernel())
    device->set_copy_kernel(device->load(*copy, device->compile(*copy)));
  const KernelSource source = sum_kernel(device->target());
  const auto kernel = device->load(source, device->compile(source));
  const auto transferred = [&](int64_t bytes) { return device->allocate(bytes, BufferUse::kTransfer); };
  const std::array buffers = {transferred(kBytes), transferred(kBytes), transferred(kBytes), transferred(32)};
  const auto whole = [&](int i) { return Binding{buffers.at(i).get(), 0, kBytes}; };
  const auto recording = device->record(std::vector<Launch>{
      {kernel.get(), kCount / kThreads, {whole(0), whole(0), whole(1)}, {}},
      {kernel.get(), kCount / kThreads, {whole(0), whole(0), whole(2)}, {0}},
  });

  std::vector<float> values(kCount);
  std::vector<float> result(kCount);
  buffers[3]->write(std::vector(32, std::byte{'.'}));
  for (int run = 0; run < 40; ++run) {
    std::iota(values.begin(), values.end(), static_cast<float>(run));
    buffers[0]->write(std::as_bytes(std::span(values)));
    const std::string letters(19, static_cast<char>('A' + run));
    buffers[3]->write(std::as_bytes(std::span(letters)));
    recording->submit();
    for (int i = 1; i < 4 && run % 10 < 7; ++i) buffers.at(i)->prepare_read();
    if (run >= 30) device->flush();
    device->wait();
    for (int i = 1; i < 3; ++i) {
      const std::shared_ptr<std::byte> taken = i == 2 ? buffers.at(i)->take(kBytes) : nullptr;
      if (!taken) buffers.at(i)->read(std::as_writable_bytes(std::span(result)));
      const float* found = taken ? reinterpret_cast<const float*>(taken.get()) : result.data();
      for (int64_t j = 0; j < kCount; ++j) ASSERT_EQ(found[j], 2 * values[j]) << "run " << run << ", output " << i;
    }
    std::string text(21, ' ');
    buffers[3]->read(std::as_writable_bytes(std::span(text)));
    ASSERT_EQ(text, letters + "..");
  }
}

TEST_P(DeviceTest, ARecordingMayBeEmpty) {
  const auto recording = device->record({});
  recording->submit();
  device->wait();
  EXPECT_GE(recording->time(1), 0);
}

TEST_P(DeviceTest, FailuresAreErrorsAndLeaveTheDeviceUsable) {
  const KernelSource broken{"broken", "this is no kernel"};
  EXPECT_THROW(device->load(broken, device->compile(broken)), RunError);
  EXPECT_THROW(device->allocate(int64_t{1} << 50, BufferUse::kResident), RunError);
  const auto buffer = device->allocate(16, BufferUse::kTransfer);
  const std::vector<float> values = {1, 2, 3};
  std::vector<float> result(3);
  buffer->write(std::as_bytes(std::span(values)));
  buffer->read(std::as_writable_bytes(std::span(result)));
  EXPECT_EQ(result, values);
}

TEST_P(DeviceTest, AWriteOrACopyOfOddLengthKeepsTheRest) {
  const auto first = device->allocate(16, BufferUse::kTransfer);
  const auto second = device->allocate(16, BufferUse::kResident);
  const auto bytes_of = [](std::string_view text) { return std::as_bytes(std::span(text)); };
  first->write(bytes_of("abcdefghijklmnop"));
  second->write(bytes_of("0123456789"));
  first->write(bytes_of("ABCDE"));
  second->copy_from(*first, 7);
  std::string result(9, ' ');
  second->read(std::as_writable_bytes(std::span(result)));
  EXPECT_EQ(result, "ABCDEfg78");
}

INSTANTIATE_TEST_SUITE_P(Backends, DeviceTest,
                         testing::Values("cuda", "metal", "vulkan", "opencl", "webgpu", "fake_metal",
                                         "fake_metal_discrete"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace litefuse
