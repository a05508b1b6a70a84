#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/hoist.h"
#include "ir/kernel.h"
#include "ir/value.h"
#include "ir/wgmma.h"

namespace litefuse::ir {

class NodePool;

using Values = std::vector<Value>;

// Elements in global or shared memory.
struct Memory {
  int array = -1;
  ElementType element = ElementType::kF32;
};

// The iterations that KernelBuilder::loop takes on the device, with the test that ends it.
int64_t loop_iterations(int64_t count, int64_t unroll);

// Collects a kernel's statements. A thread has one builder at a time, and Values and Indexes die with it.
class KernelBuilder {
 public:
  KernelBuilder(std::string name, int threads, int64_t workgroups);
  ~KernelBuilder();
  KernelBuilder(const KernelBuilder&) = delete;
  KernelBuilder& operator=(const KernelBuilder&) = delete;

  int threads() const { return kernel_.threads; }
  Index thread_id() const;
  Index workgroup_id() const;
  // The same number, in a form that a driver's compiler cannot see through.
  Index disguised(const Index& index) const;

  int add_parameter(Parameter parameter);
  Memory global(int parameter, int64_t byte_offset, ElementType element);
  Memory shared(int64_t byte_offset, int64_t bytes, ElementType element);
  // The first bytes of shared memory hold constants, whose reads need not stay between barriers.
  void reserve_shared_constants(int64_t bytes) { shared_constants_ = bytes; }

  // One element, or zero where the guard is false. It is read as part of the widest vector that is known to be
  // aligned, so loads of neighbours become one.
  Value load(const Memory& memory, const Index& index, const Value& guard = Value::boolean(true));
  // Consecutive elements, in as few instructions as alignment allows.
  void store(const Memory& memory, const Index& index, std::span<const Value> values);
  // As `store`, to shared memory. Values that come unchanged from global memory may arrive as late as the next barrier.
  void store_or_copy(const Memory& memory, const Index& index, std::span<const Value> values);
  // The four lanes of a texel.
  Values read_image(const Memory& image, std::span<const Index> texel);
  void write_image(const Memory& image, std::span<const Index> texel, std::span<const Value> lanes);
  void prefetch(const Memory& memory, const Index& index);
  // Whether `store_or_copy` would copy these without passing them through registers.
  bool is_plain_copy(const Memory& memory, std::span<const Value> values) const;
  // Issues the loads from global memory that the values need, as far as `registers` go, and computes nothing else.
  void issue_loads(std::span<const Value> values, int registers = INT32_MAX);
  // Brings what those loads would read into the last-level cache, unless its address depends on data. Unlike a load,
  // this may precede the wait for inputs.
  void prefetch_loads(std::span<const Value> values);
  // For the whole workgroup, or for its first `threads` once the others have ended.
  void barrier(int threads = 0);
  void subgroup_barrier();

  void await_copies();
  void commit_copies();
  void await_copy_groups(int64_t pending);

  void mbarrier_init(const Index& mbarrier, int arrivals);
  void mbarrier_arrive(const Index& mbarrier, const std::optional<Index>& rank = {});
  void mbarrier_track_copies(const Index& mbarrier);
  void mbarrier_wait(const Index& mbarrier, const Index& phase);
  void expect(const Index& mbarrier, int64_t bytes);
  void bulk_copy(const Memory& to, const Index& index, const Memory& from, const Index& source, int64_t count,
                 const Index& mbarrier, bool multicast = false);
  int add_tensor_map(TensorMap map);
  void tensor_copy(const Memory& to, const Index& index, int map, std::span<const Index> origin, const Index& mbarrier);
  void send(const Memory& memory, const Index& index, const Index& rank, const Index& mbarrier,
            std::span<const Value> floats);
  void cluster_barrier(int workgroups);
  void set_registers(int count, bool raises);
  void exit();

  // A hoist point, where threads would otherwise idle. Later indices and constants are computed here instead,
  // in up to `registers` for all hoist points together.
  void hoist(Hoist what, int registers);

  // Computes a value here, rather than where it is first used.
  Value let(const Value& value);
  void when(const Value& condition, const std::function<void()>& body);
  // `state` carries values out of the body.
  void when(const Value& condition, Values& state, const std::function<void()>& body);
  // Runs `body` for each index below `count`, with up to `unroll` copies of it in each iteration of a device loop.
  // `state` carries values from one iteration to the next, and out.
  void loop(int64_t count, int64_t unroll, Values& state, const std::function<void(const Index&)>& body);
  void loop(int64_t count, int64_t unroll, const std::function<void(const Index&)>& body);

  Value shuffle_xor(const Value& value, int lane_mask);
  // Whether the condition holds in any lane. Subgroup operations may depend on the result.
  Value subgroup_any(const Value& condition, int subgroup_size);
  void release_dependents();
  void await_inputs();

  Value matrix_zero(ElementType element = ElementType::kF32);
  Value matrix_load(Fragment fragment, const Memory& memory, const Index& first, int64_t stride, bool by_columns);
  void matrix_store(const Memory& memory, const Index& first, int64_t stride, const Value& accumulator);
  Value matrix_load_rows(Fragment fragment, const Memory& memory, const Index& row, bool transposed);
  // `count` right fragments, which lie in this lane's next 4 * count fp16 values.
  Values matrix_load_packed(const Memory& memory, const Index& index, int count);
  Value mma(const Value& left, const Value& right, const Value& accumulator);
  Value matrix_element(const Value& accumulator, int element);

  Value make_fragment(Fragment fragment, ElementType element, std::span<const Value> floats);

  // `accumulators` are variables, which change in place.
  void wgmma(WgmmaForm form, const Memory& memory, const Index& right, const Index& left,
             std::span<const Value> accumulators);
  void wgmma(WgmmaForm form, const Memory& memory, const Index& right, std::span<const Value> left_fragments,
             std::span<const Value> accumulators);
  void wgmma_commit();
  void await_wgmma(int64_t pending, const Values& accumulators = {});
  void proxy_fence();

  // For state that outlives the functions that make a loop's body.
  Value variable(const Value& initial);
  Value read(const Value& variable);
  void assign(const Value& variable, const Value& value);

  // Emits and verifies the code. `subgroup_size` may be 0 for a kernel that has no subgroup operation.
  Kernel finish(int subgroup_size);

 private:
  Memory add_array(const Array& array);
  int load_vector(const Memory& memory, const Index& index, int lanes, const Value& guard);
  int epoch_of(const Memory& memory) const;
  void append_wgmma(WgmmaForm form, const Memory& memory, const Index& right, std::span<const Value> left,
                    std::span<const Value> accumulators);
  Value bind(Instruction statement);
  void append(Instruction statement);
  void carry(Values& state, const std::function<void()>& body, Instruction statement);

  std::unique_ptr<NodePool> pool_;
  Kernel kernel_;  // Until `finish`, operands and results in its body are nodes, and it holds statements only.
  std::vector<Instruction>* block_;
  int barriers_ = 0;
  int bindings_ = 0;
  int64_t shared_constants_ = 0;
  bool copies_pending_ = false;
};

}  // namespace litefuse::ir
