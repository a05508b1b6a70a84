// The Metal back end and its printer, on the fake library; and the fake's own strictness.
#include <gtest/gtest.h>

#include <cmath>

#include "backends/metal/api.h"
#include "base/files.h"
#include "compiler/compile.h"
#include "emulator/emulator.h"
#include "fake_metal/fake_metal.h"
#include "ir/builder.h"
#include "litert/lower/lower.h"
#include "print/run_kernel.h"
#include "reference/reference.h"
#include "runtime/exec/executable.h"
#include "runtime/model_file.h"
#include "selftest/net.h"

namespace litefuse::test {
namespace {

using fake_metal::Gpu;
using fake_metal::Misuse;

const Gpu kRadeon = {
    .name = "AMD Radeon Pro 5500M", .families = {2002}, .unified_memory = false, .execution_width = 64};

template <typename Error, typename Action>
void expect_error(const std::string& cause, const Action& action) {
  try {
    action();
    ADD_FAILURE() << "no error says: " << cause;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
  }
}

class Metal : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto reason = emulator::why_unavailable()) GTEST_SKIP() << *reason;
  }
  void TearDown() override { EXPECT_EQ(fake_metal::live_objects(), objects_before_) << "objects have leaked"; }

  static std::unique_ptr<Device> open(const Gpu& gpu = {}) { return fake_metal::find_devices({gpu}).at(0).open(); }

  // Runs 64 threads `t`, with 256 bytes each of `out` and `shared`, and a 2x2 `image`.
  static void probe(const std::string& statements, const Gpu& gpu = {}, Storage storage = Storage::kTexture2d) {
    const std::string text = R"(#include <metal_stdlib>
      using namespace metal;
      kernel void probe(device float* out [[buffer(0)]], texture2d<float, access::read> image [[texture(0)]],
                        threadgroup float* shared [[threadgroup(0)]], uint t [[thread_index_in_threadgroup]]) {)" +
                             statements + "}";
    const KernelSource source = {"probe", text, 64, 256, {{.written = true}, {.storage = Storage::kTexture2d}}};
    const auto device = open(gpu);
    const auto kernel = device->load(source, device->compile(source));
    const auto out = device->allocate(256, BufferUse::kResident);
    const auto image = device->allocate_image({storage, ElementType::kF32, {2, 2, 1}});
    const Launch launch = {kernel.get(), 1, {{out.get(), 0, 256}, {image.get(), 0, 64}}};
    device->record({&launch, 1})->submit();
    device->wait();
  }

 private:
  size_t objects_before_ = fake_metal::live_objects();
};

TEST_F(Metal, DescribesEachFamilyAndListsTheFastestFirst) {
  const auto offers =
      fake_metal::find_devices({{.name = "Intel(R) UHD Graphics 630", .families = {2002}, .low_power = true},
                                {.name = "Too old", .families = {2001}},
                                kRadeon,
                                {.name = "Apple M3 Max"}});
  ASSERT_EQ(offers.size(), 3U);
  const Target radeon = offers[0].open()->target();
  EXPECT_EQ(radeon.vendor, Vendor::kAmd);
  EXPECT_EQ(radeon.subgroup_size, 0);
  EXPECT_FALSE(radeon.matrix);
  const Target apple = offers[1].open()->target();
  EXPECT_EQ(apple.vendor, Vendor::kApple);
  EXPECT_EQ(apple.subgroup_size, 32);
  EXPECT_EQ(apple.compute_units, 32);
  EXPECT_EQ(apple.images.size(), 5U);
  EXPECT_EQ(offers[2].open()->target().vendor, Vendor::kIntel);
  expect_error<RunError>("there is no GPU", [] { fake_metal::find_devices({}); });
}

TEST_F(Metal, RefusesAPipelineThatCannotRunItsWorkgroups) {
  expect_error<RunError>("with only 32", [] { probe("", {.max_pipeline_threads = 32}); });
  expect_error<RunError>("needs subgroups of 32", [] { probe("", {.execution_width = 16}); });
  probe("", kRadeon);
}

TEST_F(Metal, CopiesPartOfAWordToPrivateMemory) {
  const auto device = open(kRadeon);
  const auto buffer = device->allocate(7, BufferUse::kResident);
  buffer->write(std::vector(7, std::byte{1}));
  buffer->write(std::vector(5, std::byte{2}));
  std::vector<uint8_t> bytes(7);
  buffer->read(std::as_writable_bytes(std::span(bytes)));
  EXPECT_EQ(bytes, (std::vector<uint8_t>{2, 2, 2, 2, 2, 1, 1}));
}

TEST_F(Metal, ReadsBackEveryKindOfTexture) {
  const auto device = open();
  for (const ImageSupport& support : device->target().images) {
    ImageFormat format = {support.storage, ElementType::kF16};
    for (size_t axis = 0; axis < image_rank(support.storage); ++axis) format.extent.at(axis) = 3 + axis;
    const std::vector<float> written = Random(1).floats(format.bytes() / 4, -1, 1);
    std::vector<float> read(written.size());
    const auto image = device->allocate_image(format);
    image->write(std::as_bytes(std::span(written)));
    image->read(std::as_writable_bytes(std::span(read)));
    EXPECT_EQ(read, written) << name(support.storage);
  }
}

TEST_F(Metal, TheEmulatorsFaultsArriveAsErrors) {
  const auto expect_fault = [](const char* statements, const char* cause) {
    expect_error<RunError>(cause, [&] { probe(statements); });
  };
  expect_fault("float x = erf(1.0f);", "undeclared identifier 'erf'");
  expect_fault("*reinterpret_cast<device float*>(shared) = 0.0f;", "changes the address space");
  expect_fault("*reinterpret_cast<device float*>(out + t + 1) = 0.0f;", "outside the 256 bytes");
  expect_fault("*reinterpret_cast<threadgroup float4*>(shared + 1) = float4(0);", "misaligned");
  expect_fault("image.read(uint2(t % 3, 0U));", "texel 2, 0, 0 is outside");
  expect_fault("if (t < 32) threadgroup_barrier(mem_flags::mem_threadgroup);", "diverge");
  expect_fault("simdgroup_float8x8 m; simdgroup_load(m, shared + t % 2, 1, ulong2(0), false);", "different matrices");
}

TEST_F(Metal, TheFakeNoticesMisuse) {
  using namespace metal;
  expect_error<Misuse>("texture3d<float, ...> is bound as", [] { probe("", {}, Storage::kTexture3d); });
  const Runtime& runtime = fake_metal::runtime_with({Gpu{}});
  const Object devices(runtime, runtime.copy_all_devices());
  expect_error<Misuse>("without an autorelease pool", [&] { devices.send(kCount); });

  const AutoreleasePool pool(runtime);
  const Object device = devices.send(kObjectAt, 0);
  const Object commands = device.send(kNewQueue).send(kCommandBuffer);
  expect_error<Misuse>("never committed", [&] { commands.send(kWaitUntilCompleted); });
  const Object encoder = commands.send(kComputeEncoder, kDispatchConcurrent);
  expect_error<Misuse>("before its encoder has ended", [&] { commands.send(kCommit); });
  expect_error<Misuse>("no pipeline", [&] { encoder.send(kDispatch, {1, 1, 1}, {1, 1, 1}); });
  Id released = device.send(kNewBuffer, 16, 0).id();
  expect_error<Misuse>("after its release", [&] { encoder.send(kSetBuffer, released, 0, 0); });
  expect_error<Misuse>("fast math is on", [&] {
    device.send(kNewLibrary, make_string(runtime, "").id(), make_object(runtime, "MTLCompileOptions").id(), nullptr);
  });
}

std::vector<float> apply_on(Device& device, ir::Op op, const std::vector<float>& xs, const std::vector<float>& ys) {
  ir::KernelBuilder k("function", 1, std::ssize(xs));
  const auto next = [&](bool written) { return k.global(k.add_parameter({written}), 0, ElementType::kF32); };
  const ir::Value x = k.load(next(false), k.workgroup_id());
  const ir::Value y = k.load(next(false), k.workgroup_id());
  k.store(next(true), k.workgroup_id(), ir::Values{op == ir::Op::kPow ? ir::apply(op, {x, y}) : ir::apply(op, {x})});
  return run_kernel<float>(device, k.finish(0), {Bytes::of(xs), Bytes::of(ys)}, xs.size());
}

bool is_close(float got, double exact) {
  if (std::isnan(exact)) return std::isnan(got);
  return std::isinf(exact) ? got == exact : std::abs(got - exact) <= 3e-7 * std::abs(exact);
}

TEST_F(Metal, ErfAndPowAreAsInC) {
  const auto device = open();
  const std::vector<float> special = {0, -0.0F, 0.5F, 1, 2, 3, -0.5F, -1, -2, -3, INFINITY, -INFINITY, NAN};
  std::vector<float> xs = Random(1).floats(4000, -5, 5);
  xs.insert(xs.end(), special.begin(), special.end());
  xs.insert(xs.end(), {1e-30F, 1e30F});
  std::vector<float> got = apply_on(*device, ir::Op::kErf, xs, xs);
  for (size_t i = 0; i < xs.size(); ++i) ASSERT_TRUE(is_close(got[i], std::erf(double{xs[i]}))) << xs[i];

  xs.clear();
  std::vector<float> ys;
  for (const float x : special) {
    xs.insert(xs.end(), special.size(), x);
    ys.insert(ys.end(), special.begin(), special.end());
  }
  got = apply_on(*device, ir::Op::kPow, xs, ys);
  for (size_t i = 0; i < xs.size(); ++i) {
    ASSERT_TRUE(is_close(got[i], std::pow(double{xs[i]}, double{ys[i]}))) << xs[i] << " to the " << ys[i];
  }
}

// All 17 blocks, a quarter as wide and on a small image.
Graph mobilenet_v2() {
  struct Stage {
    int64_t expansion, channels, blocks, stride;
  };
  Net n(1);
  TensorId x = n.relu6(n.conv(n.input({1, 48, 48, 3}), 8, {same(3, 2), same(3, 2)}));
  for (const Stage stage :
       {Stage{1, 4, 1, 1}, {6, 6, 2, 2}, {6, 8, 3, 2}, {6, 16, 4, 2}, {6, 24, 3, 1}, {6, 40, 3, 2}, {6, 80, 1, 1}}) {
    for (int64_t block = 0; block < stage.blocks; ++block) {
      const WindowAxis side = same(3, block == 0 ? stage.stride : 1);
      const TensorId wide = stage.expansion == 1 ? x : n.relu6(n.pointwise(x, n.channels(x) * stage.expansion));
      const TensorId narrow = n.pointwise(n.relu6(n.depthwise(wide, {side, side})), stage.channels);
      x = block == 0 ? narrow : n.add(x, narrow);
    }
  }
  n.output(n.dense(n.mean(n.relu6(n.pointwise(x, 320)), {1, 2}), 100));
  return n.graph();
}

double relative_error(std::span<const float> got, std::span<const float> expected) {
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    error += std::pow(double{got[i]} - expected[i], 2);
    norm += std::pow(double{expected[i]}, 2);
  }
  return std::sqrt(error / norm);
}

TEST_F(Metal, RunsAWholeNetwork) {
  const auto path = environment("LITEFUSE_TEST_MODEL");
  const Graph graph = path ? lower(load_model_file(*path)->model) : mobilenet_v2();
  std::vector<Bytes> inputs;
  inputs.reserve(graph.inputs.size());
  for (const TensorId id : graph.inputs)
    inputs.push_back(Bytes::of(Random(id).floats(element_count(graph.shape(id)), 0, 1)));
  const std::vector<Bytes> expected = reference::run(graph, inputs);
  const auto device = open();
  for (const Precision precision : {Precision::kF32, Precision::kF32F16}) {
    Executable executable(*device, compile(graph, device->target(), {.precision = precision}), {.poison = true});
    for (size_t i = 0; i < inputs.size(); ++i) executable.write_input(i, inputs[i].as<std::byte>());
    executable.run();
    for (size_t i = 0; i < expected.size(); ++i) {
      std::vector<float> got(expected[i].size() / sizeof(float));
      executable.read_output(i, std::as_writable_bytes(std::span(got)));
      const double error = relative_error(got, expected[i].as<float>());
      RecordProperty(fmt::format("{}_error_{}", precision == Precision::kF32 ? "f32" : "f32_f16", i),
                     fmt::format("{:.2g}", error));
      EXPECT_LT(error, precision == Precision::kF32 ? 1e-5 : 1e-2) << "output " << i;
    }
  }
}

}  // namespace
}  // namespace litefuse::test
