// Runs the CUDA back end's host code, and the real NVRTC, against a driver that only keeps books.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "backends/cuda/backend.h"
#include "backends/cuda/compiler.h"
#include "backends/cuda/copy_kernel.h"
#include "backends/cuda/driver.h"
#include "base/error.h"
#include "device/interop.h"

namespace litefuse::cuda {
namespace {

using Edge = std::tuple<int, int, bool>;  // From, to, and whether it is programmatic.
constexpr Result kInvalidValue = 1;

struct Books {
  int version = 13000;
  int capability = 90;
  size_t max_programmatic_edges = 100;
  int polls_until_done = 3;

  int context_depth = 0;
  std::map<void*, std::vector<std::byte>> live;  // Every handle and block of memory.
  std::vector<std::function<void()>> queued;     // Copies happen only when the host waits.
  std::vector<std::string> order;                // What was asked of which stream.
  int context_waits = 0;
  int made = 0;
  int sleeps = 0;
  int dynamic_shared = 0;
  std::vector<Address> first_arguments;
  std::vector<Edge> edges;
  std::array<char, 16> node_names{};
  std::vector<CopyTable> tables;                      // Of the last graph's copy kernels.
  std::map<void*, std::vector<CopyTable>> tables_of;  // By executable graph.
  int engine_copies = 0;
  std::set<void*> pinned;
};

Books& books() {
  static Books instance;
  return instance;
}

template <typename... Args>
Result in_context(Args... /*unused*/) {
  EXPECT_GT(books().context_depth, 0);
  return kSuccess;
}

template <typename Handle>
Result make_sized(Handle* handle, size_t bytes) {
  std::vector<std::byte> block(bytes);
  void* address = block.data();
  *handle = reinterpret_cast<Handle>(address);
  books().live[address] = std::move(block);
  ++books().made;
  return in_context();
}

template <typename Handle, typename... Args>
Result make(Handle* handle, Args... /*unused*/) {
  return make_sized(handle, 1);
}

template <typename Handle>
void* pointer(Handle handle) {
  return reinterpret_cast<void*>(handle);  // NOLINT(performance-no-int-to-ptr)
}

template <typename Handle>
Result release(Handle handle) {
  EXPECT_EQ(books().live.erase(pointer(handle)), 1);
  return in_context();
}

template <typename Value>
Result give(Value* destination, std::type_identity_t<Value> value) {
  *destination = value;
  return kSuccess;
}

template <typename... Args>
Result finish(Args... /*unused*/) {
  for (const auto& work : std::exchange(books().queued, {})) work();
  return in_context();
}

Result queue_copy(void* to, const void* from, size_t bytes) {
  books().queued.emplace_back([=] { std::memcpy(to, from, bytes); });
  return in_context();
}

// A foreign stream's handle is a small number.
constexpr uintptr_t kTheirStream = 7;

Result note(const std::string& what, StreamHandle stream) {
  books().order.push_back(what + (reinterpret_cast<uintptr_t>(stream) == kTheirStream ? " theirs" : " ours"));
  return in_context();
}

int number(NodeHandle node) { return static_cast<int>(reinterpret_cast<char*>(node) - books().node_names.data()); }

void fake_device(Driver& d) {
  d.init = [](unsigned) { return kSuccess; };
  d.version = [](int* version) { return give(version, books().version); };
  d.error_string = [](Result, const char** text) { return give(text, "refused"); };
  d.device_count = [](int* count) { return give(count, 1); };
  d.device_get = [](int* handle, int ordinal) { return give(handle, ordinal); };
  d.device_name = [](char* name, int, int) { return give(name, 'G'); };
  d.device_memory = [](size_t* bytes, int) { return give(bytes, size_t{1} << 30U); };
  d.device_attribute = [](int* value, int which, int) {
    if (which == kCapabilityMajor) return give(value, books().capability / 10);
    return give(value, which == kCapabilityMinor ? books().capability % 10 : which);
  };
  d.context_retain = [](ContextHandle* context, int) {
    return give(context, reinterpret_cast<ContextHandle>(&books()));
  };
  d.context_push = [](ContextHandle) { return give(&books().context_depth, books().context_depth + 1); };
  d.context_pop = [](ContextHandle*) { return give(&books().context_depth, books().context_depth - 1); };
}

void fake_stream(Driver& d) {
  d.stream_create = make;
  d.stream_destroy = release;
  d.stream_synchronize = finish;
  d.stream_query = [](StreamHandle) { return books().polls_until_done-- > 0 ? kNotReady : finish(); };
  d.event_create = make;
  d.event_destroy = release;
  d.event_record = [](EventHandle, StreamHandle stream) { return note("record", stream); };
  d.stream_wait = [](StreamHandle stream, EventHandle, unsigned) { return note("wait", stream); };
  d.context_synchronize = [] {
    ++books().context_waits;
    return finish();
  };
  d.copy = [](Address to, Address from, size_t bytes, StreamHandle stream) {
    note("copy", stream);
    return queue_copy(pointer(to), pointer(from), bytes);
  };
  d.event_synchronize = [](EventHandle) {
    ++books().sleeps;
    return finish();
  };
  d.event_elapsed = [](float* milliseconds, EventHandle, EventHandle) { return give(milliseconds, 2); };
  d.memory_allocate = make_sized;
  d.memory_free = release;
  d.pinned_allocate = make_sized;
  d.pinned_free = release;
  d.upload = [](Address to, const void* from, size_t bytes, StreamHandle) {
    ++books().engine_copies;
    return queue_copy(pointer(to), from, bytes);
  };
  d.download = [](void* to, Address from, size_t bytes, StreamHandle) {
    ++books().engine_copies;
    return queue_copy(to, pointer(from), bytes);
  };
  d.pin = [](void* memory, size_t, unsigned) {
    EXPECT_TRUE(books().pinned.insert(memory).second);
    return in_context();
  };
  d.unpin = [](void* memory) {
    EXPECT_TRUE(books().queued.empty());
    EXPECT_EQ(books().pinned.erase(memory), 1);
    return in_context();
  };
}

// A graph that raises flags ends at once, since the host does not tell the driver that it waits for them.
Result launch_graph(GraphExecHandle executable, StreamHandle /*stream*/) {
  for (const CopyTable& table : books().tables_of.at(executable)) {
    for (const Copy& copy : table.copies) {
      if (copy.bytes > 0) queue_copy(pointer(copy.to), pointer(copy.from), copy.bytes);
    }
    if (table.flags == 0) continue;
    finish();
    auto* flags = static_cast<uint32_t*>(pointer(table.flags));
    EXPECT_EQ(std::count(flags, flags + kMaxCopyWorkgroups, 0), kMaxCopyWorkgroups);
    std::fill_n(flags, table.workgroups(), 1);
  }
  return in_context();
}

void fake_graphs(Driver& d) {
  d.module_load = make;
  d.module_unload = release;
  d.module_function = in_context;
  d.function_set = [](FunctionHandle, int which, int value) {
    return which == kFunctionMaxDynamicShared ? give(&books().dynamic_shared, value) : kSuccess;
  };
  d.graph_create = [](GraphHandle* graph, unsigned) {
    books().first_arguments.clear();
    books().edges.clear();
    books().tables.clear();
    return make(graph);
  };
  d.graph_destroy = release;
  d.graph_add_kernel = [](NodeHandle* node, GraphHandle, const NodeHandle* after, size_t count,
                          const KernelNodeParams* params) {
    *node = reinterpret_cast<NodeHandle>(&books().node_names.at(books().first_arguments.size()));
    books().first_arguments.push_back(*static_cast<Address*>(params->arguments[0]));
    if (params->block[0] == static_cast<unsigned>(copy_kernel_source().threads))
      books().tables.push_back(*static_cast<CopyTable*>(params->arguments[0]));
    for (size_t i = 0; i < count; ++i) books().edges.emplace_back(number(after[i]), number(*node), false);
    return in_context();
  };
  d.graph_add_edges = [](GraphHandle, const NodeHandle* from, const NodeHandle* to, const EdgeData* edge, size_t) {
    books().edges.emplace_back(number(*from), number(*to),
                               edge->type == kEdgeProgrammatic && edge->from_port == kPortProgrammatic);
    return in_context();
  };
  d.graph_instantiate = [](GraphExecHandle* executable, GraphHandle, uint64_t) {
    const size_t count =
        std::count_if(books().edges.begin(), books().edges.end(), [](Edge edge) { return std::get<2>(edge); });
    if (count > books().max_programmatic_edges) return kInvalidValue;
    make(executable);
    books().tables_of[*executable] = books().tables;
    return kSuccess;
  };
  d.graph_upload = in_context;
  d.graph_launch = launch_graph;
  d.graph_exec_destroy = release;
}

class CudaHostTest : public testing::Test {
 protected:
  void SetUp() override {
    books() = {};
    fake_device(driver);
    fake_stream(driver);
    fake_graphs(driver);
    try {
      Compiler::find(books().capability, books().version);
    } catch (const RunError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void TearDown() override {
    EXPECT_TRUE(books().live.empty());
    EXPECT_TRUE(books().pinned.empty());
    EXPECT_EQ(books().context_depth, 0);
  }

  std::unique_ptr<Device> open() const { return find_devices_of(driver).at(0).open(); }

  // Launch 0 feeds 1 and 2, and those feed 3.
  std::vector<Edge> edges_of_diamond() const {
    const auto device = open();
    const auto kernel = device->load(source, "");
    const auto buffer = device->allocate(1024, BufferUse::kResident);
    std::vector<Launch> launches;
    for (const std::vector<int>& after : {std::vector<int>{}, {0}, {0}, {1, 2}}) {
      launches.push_back({kernel.get(), 1, {{buffer.get(), 256 * std::ssize(launches), 256}}, after});
    }
    EXPECT_EQ(device->record(launches)->time(4), 500);
    EXPECT_EQ(books().first_arguments.at(3) - books().first_arguments.at(0), 768);
    EXPECT_EQ(books().dynamic_shared, source.shared_bytes);
    return books().edges;
  }

  Driver driver;
  KernelSource source{"k", "extern \"C\" __global__ void k(float* x) { *x = 1; }", 32, 50000};
};

TEST_F(CudaHostTest, OverlapsAsManyKernelsAsTheDriverTakes) {
  EXPECT_EQ(edges_of_diamond(), (std::vector<Edge>{{0, 1, true}, {0, 2, true}, {1, 3, true}, {2, 3, true}}));
  books().max_programmatic_edges = 1;
  EXPECT_EQ(edges_of_diamond(), (std::vector<Edge>{{0, 1, true}, {0, 2, false}, {1, 3, false}, {2, 3, false}}));
  books().max_programmatic_edges = 0;
  const std::vector<Edge> plain = {{0, 1, false}, {0, 2, false}, {1, 3, false}, {2, 3, false}};
  EXPECT_EQ(edges_of_diamond(), plain);
  driver.graph_add_edges = nullptr;
  EXPECT_EQ(edges_of_diamond(), plain);
}

TEST_F(CudaHostTest, TheTargetFollowsTheComputeCapability) {
  for (const int capability : {75, 86, 90}) {
    books().capability = capability;
    const auto device = open();
    const Target& target = device->target();
    EXPECT_EQ(target.architecture, capability);
    EXPECT_TRUE(target.matrix.has_value());
    EXPECT_EQ(target.async_copies, capability != 75);
    EXPECT_EQ(target.dependent_launch, capability == 90);
    EXPECT_EQ(target.max_shared_bytes, kSharedPerBlockOptIn);
    EXPECT_TRUE(device->compile(source).starts_with("\177ELF"));
  }
}

TEST_F(CudaHostTest, AGpuNewerThanNvrtcGetsPtx) {
  books().capability = 990;
  const auto device = open();
  EXPECT_NE(device->compile(source).find(".visible .entry k("), std::string::npos);
  EXPECT_THROW(device->compile({"k", "no kernel"}), RunError);
}

TEST_F(CudaHostTest, AnAncientGpuIsAnError) {
  books().capability = 20;
  EXPECT_THROW(open(), RunError);
}

TEST_F(CudaHostTest, CopiesArriveAndARunMakesNothing) {
  const auto device = open();
  const auto recording = device->record({});
  for (const BufferUse use : {BufferUse::kResident, BufferUse::kTransfer}) {
    std::vector<std::byte> sent(700001);
    std::vector<std::byte> received(sent.size());
    const auto buffer = device->allocate(std::ssize(sent), use);
    const int made = books().made;
    for (size_t run = 0; run < 3; ++run) {
      for (size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<std::byte>(i % 251 + run);
      buffer->write(sent);
      recording->submit();
      buffer->read(received);
      EXPECT_TRUE(sent == received);
    }
    EXPECT_EQ(books().made, made);
  }
}

TEST_F(CudaHostTest, TheCopyKernelCompilesForOldAndNewGpus) {
  for (const int capability : {75, 90}) {
    books().capability = capability;
    EXPECT_TRUE(open()->compile(copy_kernel_source()).starts_with("\177ELF"));
  }
}

TEST_F(CudaHostTest, TransfersThatComeBackJoinTheGraph) {
  const auto device = open();
  device->set_copy_kernel(device->load(copy_kernel_source(), ""));
  const auto kernel = device->load(source, "");
  const auto first = device->allocate(100000, BufferUse::kTransfer);
  const auto second = device->allocate(100000, BufferUse::kTransfer);
  const auto recording = device->record(
      std::vector<Launch>{{kernel.get(), 1, {{first.get()}}, {}}, {kernel.get(), 1, {{second.get()}}, {}}});
  const auto run = [&](size_t bytes, int value) {
    const std::vector sent(bytes, static_cast<std::byte>(value));
    std::vector<std::byte> received(bytes);
    books().engine_copies = 0;
    books().polls_until_done = 3;
    for (Buffer* buffer : {first.get(), second.get()}) buffer->write(sent);
    recording->submit();
    for (Buffer* buffer : {first.get(), second.get()}) buffer->prepare_read();
    for (Buffer* buffer : {first.get(), second.get()}) {
      buffer->read(received);
      EXPECT_TRUE(sent == received);
    }
    return books().engine_copies;
  };
  EXPECT_EQ(run(100000, 1), 4);
  EXPECT_EQ(run(100000, 2), 0);
  // The uploads, two launches side by side, and the downloads.
  EXPECT_EQ(books().edges, (std::vector<Edge>{{0, 1, true}, {0, 2, true}, {1, 3, true}, {2, 3, true}}));
  const int made = books().made;
  EXPECT_EQ(run(100000, 3), 0);
  EXPECT_EQ(books().polls_until_done, 2);
  EXPECT_EQ(books().made, made);
  for (int i = 0; i < 3000; ++i) run(1000 + i / 3 % 50, i);
  EXPECT_LT(books().made - made, 40) << "sizes that keep changing keep building graphs";
  EXPECT_EQ(books().sleeps, 0);
}

TEST_F(CudaHostTest, ATakenResultIsNeverOverwrittenAndOutlivesItsDevice) {
  std::vector<std::pair<std::shared_ptr<std::byte>, std::byte>> kept;
  {
    const auto device = open();
    const auto buffer = device->allocate(50000, BufferUse::kTransfer);
    const auto take = [&](std::byte value) {
      buffer->write(std::vector(50000, value));
      buffer->prepare_read();
      return buffer->take(50000);
    };
    EXPECT_EQ(take(std::byte{1}), nullptr);
    EXPECT_TRUE(books().pinned.empty());
    std::shared_ptr<std::byte> last;
    for (int i = 0; i < 10; ++i) last = take(std::byte{2});
    ASSERT_NE(last, nullptr);
    EXPECT_EQ(books().pinned.size(), 2);
    *last = std::byte{0};
    std::byte again{};
    buffer->read({&again, 1});
    EXPECT_EQ(again, std::byte{2});
    last = nullptr;
    for (int i = 10; i < 20; ++i) {
      if (auto taken = take(static_cast<std::byte>(i))) kept.emplace_back(taken, static_cast<std::byte>(i));
    }
  }
  EXPECT_EQ(kept.size(), 3);
  for (const auto& [memory, value] : kept) EXPECT_EQ(std::count(memory.get(), memory.get() + 50000, value), 50000);
}

TEST_F(CudaHostTest, WorkInABorrowedStreamStaysInOrder) {
  const auto device = open();
  auto& interop = dynamic_cast<Interop&>(*device);
  const auto buffer = device->allocate(4, BufferUse::kTransfer);
  const auto call = [&](const int& value) {
    books().order.clear();
    interop.borrow_stream(kTheirStream);
    interop.copy_in(*buffer, &value, sizeof value);
    interop.return_stream();
    return books().order;
  };
  const std::array values = {1, 2, 3};
  using Order = std::vector<std::string>;
  EXPECT_EQ(call(values[0]), (Order{"copy theirs", "record theirs", "wait ours"}));
  EXPECT_EQ(call(values[1]), (Order{"wait theirs", "copy theirs", "record theirs", "wait ours"}));
  buffer->prepare_read();
  EXPECT_EQ(call(values[2]), (Order{"record ours", "wait theirs", "copy theirs", "record theirs", "wait ours"}));
  int read = 0;
  buffer->read(std::as_writable_bytes(std::span(&read, 1)));
  EXPECT_EQ(read, 3);
}

TEST_F(CudaHostTest, AnOutputIsReusedOnlyAfterAWaitAndOutlivesItsDevice) {
  std::shared_ptr<void> kept;
  {
    const auto device = open();
    auto& interop = dynamic_cast<Interop&>(*device);
    const auto buffer = device->allocate(1, BufferUse::kResident);
    buffer->write(std::array{std::byte{42}});
    kept = interop.copy_out(*buffer, 1);
    buffer->write(std::array{std::byte{0}});
    std::map<void*, int> released_at = {{kept.get(), INT32_MAX}};
    for (int call = 0; call < 1000; ++call) {
      const std::shared_ptr<void> output = interop.copy_out(*buffer, 1);
      const auto earlier = released_at.find(output.get());
      ASSERT_TRUE(earlier == released_at.end() || earlier->second < books().context_waits);
      released_at[output.get()] = books().context_waits;
    }
    EXPECT_LT(released_at.size(), 20);
    EXPECT_LT(books().context_waits, 100);
  }
  EXPECT_EQ(books().live.size(), 1);
  EXPECT_EQ(*static_cast<std::byte*>(kept.get()), std::byte{42});
}

TEST_F(CudaHostTest, ALongWaitEndsInSleep) {
  const auto device = open();
  const auto buffer = device->allocate(16, BufferUse::kResident);
  books().polls_until_done = INT32_MAX;
  buffer->write(std::vector<std::byte>(16));
  EXPECT_EQ(books().sleeps, 1);
  EXPECT_TRUE(books().queued.empty());
}

}  // namespace
}  // namespace litefuse::cuda
