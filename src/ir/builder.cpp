#include "ir/builder.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ir/linearize.h"
#include "ir/node_pool.h"
#include "ir/verify.h"

namespace litefuse::ir {
namespace {

constexpr int64_t kVectorBytes = 16;
constexpr int64_t kSmallestCopyBytes = 4;

// The most of `available` elements that one aligned access at `index` can take.
int64_t access_lanes(const Memory& memory, const Index& index, size_t available) {
  int64_t lanes = kVectorBytes / byte_size(memory.element);
  while (lanes > static_cast<int64_t>(available) || !index.is_multiple_of(lanes)) lanes /= 2;
  return lanes;
}

void ensure_aligned_rows(const Memory& memory, const Index& first, int64_t stride) {
  const int64_t lanes = kVectorBytes / byte_size(memory.element);
  ensure(first.is_multiple_of(lanes) && stride % lanes == 0, "a matrix's rows are not aligned");
}

// The load of which `values` are consecutive lanes, if any.
const Node* common_load(const NodePool& pool, std::span<const Value> values) {
  const Node& first = pool.node(values[0].node());
  if (first.op != Op::kExtract || first.integer % static_cast<int64_t>(values.size()) != 0) return nullptr;
  Node expected = first;
  for (const Value& value : values) {
    if (pool.node(value.node()) != expected) return nullptr;
    ++expected.integer;
  }
  return &pool.node(first.operands[0]);
}

bool is_global_load_of(const Node* node, ElementType element) {
  return node != nullptr && node->op == Op::kLoad && node->epoch == kNoEpoch && node->type.element == element;
}

// The loads from buffers and images that the values need, but not those that only their addresses need.
std::vector<int> find_global_loads(const NodePool& pool, std::span<const Value> values) {
  std::vector<int> loads;
  std::unordered_set<int> seen;
  const std::function<void(int)> visit = [&](int id) {
    if (id < 0 || !seen.insert(id).second) return;
    const Node& node = pool.node(id);
    if (node.op == Op::kReadImage || is_global_load_of(&node, node.type.element)) return loads.push_back(id);
    for (const int operand : node.operands) visit(operand);
  };
  for (const Value& value : values) visit(value.node());
  return loads;
}

}  // namespace

int64_t loop_iterations(int64_t count, int64_t unroll) {
  return count <= unroll ? 0 : count / (count / ceil_div(count, unroll)) + 1;
}

KernelBuilder::KernelBuilder(std::string name, int threads, int64_t workgroups)
    : pool_(std::make_unique<NodePool>()),
      kernel_{.name = std::move(name), .threads = threads, .workgroups = workgroups},
      block_(&kernel_.body) {}

KernelBuilder::~KernelBuilder() = default;

Index KernelBuilder::thread_id() const {
  return std::make_from_tuple<Index>(
      pool_->define_atom(pool_->intern({.op = Op::kThreadId, .type = {ElementType::kI32}}), {0, threads() - 1}));
}

Index KernelBuilder::workgroup_id() const {
  return std::make_from_tuple<Index>(pool_->define_atom(
      pool_->intern({.op = Op::kWorkgroupId, .type = {ElementType::kI32}}), {0, kernel_.workgroups - 1}));
}

Index KernelBuilder::disguised(const Index& index) const {
  const Value group = Value::of_node(pool_->intern({.op = Op::kWorkgroupId, .type = {ElementType::kI32}}));
  const Value zero = apply(Op::kIndexDiv, {group, Value::integer(kernel_.workgroups)});
  return Index::bounded(apply(Op::kXor, {index.value(), zero}), index.lowest(), index.highest());
}

int KernelBuilder::add_parameter(Parameter parameter) {
  kernel_.parameters.push_back(parameter);
  return static_cast<int>(kernel_.parameters.size()) - 1;
}

Memory KernelBuilder::add_array(const Array& array) {
  ensure(array.byte_offset % kVectorBytes == 0, "an array is not aligned");
  const auto found = std::ranges::find(kernel_.arrays, array);
  const Memory memory{static_cast<int>(found - kernel_.arrays.begin()), array.element};
  if (found == kernel_.arrays.end()) kernel_.arrays.push_back(array);
  return memory;
}

Memory KernelBuilder::global(int parameter, int64_t byte_offset, ElementType element) {
  return add_array({parameter, byte_offset, element});
}

Memory KernelBuilder::shared(int64_t byte_offset, int64_t bytes, ElementType element) {
  kernel_.shared_bytes = std::max(kernel_.shared_bytes, round_up(byte_offset + bytes, kVectorBytes));
  return add_array({kSharedMemory, byte_offset, element});
}

int KernelBuilder::epoch_of(const Memory& memory) const {
  const Array& array = kernel_.arrays[memory.array];
  if (array.parameter != kSharedMemory) return kNoEpoch;
  return array.byte_offset < shared_constants_ ? kSharedConstant : barriers_;
}

int KernelBuilder::load_vector(const Memory& memory, const Index& index, int lanes, const Value& guard) {
  ensure(index.is_multiple_of(lanes), "a vector load is not aligned");
  return pool_->intern({.op = Op::kLoad,
                        .type = {memory.element, static_cast<uint8_t>(lanes)},
                        .operands = {index.value().node(), guard.is(1) ? -1 : guard.node(), -1},
                        .array = memory.array,
                        .epoch = epoch_of(memory)});
}

Value KernelBuilder::load(const Memory& memory, const Index& index, const Value& guard) {
  if (guard.is(0)) return Value::of(register_type(memory.element), 0);
  const int64_t lanes = std::gcd(index.multiple(), kVectorBytes / byte_size(memory.element));
  const int64_t lane = index.offset() - floor_div(index.offset(), lanes) * lanes;
  return Value::of_node(
      pool_->intern({.op = Op::kExtract,
                     .type = {register_type(memory.element)},
                     .operands = {load_vector(memory, index - lane, static_cast<int>(lanes), guard), -1, -1},
                     .integer = lane}));
}

void KernelBuilder::store(const Memory& memory, const Index& index, std::span<const Value> values) {
  if (values.empty()) return;
  const int64_t lanes = access_lanes(memory, index, values.size());
  Instruction statement{.op = Op::kStore, .operands = {index.value().node()}, .array = memory.array};
  for (const Value& value : values.first(lanes)) statement.operands.push_back(value.node());
  append(std::move(statement));
  store(memory, index + lanes, values.subspan(lanes));
}

void KernelBuilder::store_or_copy(const Memory& memory, const Index& index, std::span<const Value> values) {
  if (values.empty()) return;
  const int64_t widest = access_lanes(memory, index, values.size());
  for (int64_t lanes = widest; lanes * byte_size(memory.element) >= kSmallestCopyBytes; lanes /= 2) {
    const Node* load = common_load(*pool_, values.first(lanes));
    if (!is_global_load_of(load, memory.element)) continue;
    const Value from = Value::of_node(load->operands[0]) + Value::integer(pool_->node(values[0].node()).integer);
    Instruction copy{.op = Op::kCopy,
                     .operands = {index.value().node(), from.node()},
                     .array = memory.array,
                     .source = load->array,
                     .integer = lanes};
    if (load->operands[1] >= 0) copy.operands.push_back(load->operands[1]);
    append(std::move(copy));
    copies_pending_ = true;
    store_or_copy(memory, index + lanes, values.subspan(lanes));
    return;
  }
  store(memory, index, values.first(widest));
  store_or_copy(memory, index + widest, values.subspan(widest));
}

Values KernelBuilder::read_image(const Memory& image, std::span<const Index> texel) {
  Node read{.op = Op::kReadImage, .type = {ElementType::kF32, kTexelLanes}, .array = image.array};
  for (size_t i = 0; i < texel.size(); ++i) read.operands.at(i) = texel[i].value().node();
  Values lanes;
  for (int64_t lane = 0; lane < kTexelLanes; ++lane) {
    lanes.push_back(Value::of_node(
        pool_->intern({.op = Op::kExtract, .operands = {pool_->intern(read), -1, -1}, .integer = lane})));
  }
  return lanes;
}

void KernelBuilder::write_image(const Memory& image, std::span<const Index> texel, std::span<const Value> lanes) {
  Instruction statement{.op = Op::kWriteImage, .array = image.array};
  for (const Index& coordinate : texel) statement.operands.push_back(coordinate.value().node());
  for (const Value& lane : lanes) statement.operands.push_back(lane.node());
  append(std::move(statement));
}

void KernelBuilder::prefetch(const Memory& memory, const Index& index) {
  append({.op = Op::kPrefetch, .operands = {index.value().node()}, .array = memory.array});
}

bool KernelBuilder::is_plain_copy(const Memory& memory, std::span<const Value> values) const {
  const Node* load = common_load(*pool_, values.first(ceil_div(kSmallestCopyBytes, byte_size(memory.element))));
  return is_global_load_of(load, memory.element);
}

void KernelBuilder::issue_loads(std::span<const Value> values, int registers) {
  Instruction pin{.op = kPin};
  for (const int id : find_global_loads(*pool_, values)) {
    const Type type = pool_->node(id).type;
    registers -= static_cast<int>(ceil_div(type.lanes * byte_size(type.element), int64_t{4}));
    if (registers >= 0) pin.operands.push_back(id);
  }
  if (!pin.operands.empty()) append(std::move(pin));
}

void KernelBuilder::prefetch_loads(std::span<const Value> values) {
  for (const int id : find_global_loads(*pool_, values)) {
    const Node& load = pool_->node(id);
    const Value guard = load.operands[1] < 0 ? Value::boolean(true) : Value::of_node(load.operands[1]);
    if (load.op != Op::kLoad || !find_global_loads(*pool_, std::array{Value::of_node(load.operands[0]), guard}).empty())
      continue;
    when(guard, [&] { append({.op = Op::kPrefetch, .operands = {load.operands[0]}, .array = load.array}); });
  }
}

void KernelBuilder::await_copies() {
  append({.op = Op::kAwaitCopies});
  copies_pending_ = false;
}

void KernelBuilder::barrier(int threads) {
  if (copies_pending_) await_copies();
  append({.op = Op::kBarrier, .integer = threads == kernel_.threads ? 0 : threads});
  ++barriers_;
}

void KernelBuilder::subgroup_barrier() {
  append({.op = Op::kSubgroupBarrier});
  ++barriers_;
}

void KernelBuilder::commit_copies() {
  append({.op = Op::kCommitCopies});
  copies_pending_ = false;
}

void KernelBuilder::await_copy_groups(int64_t pending) { append({.op = Op::kAwaitCopyGroups, .integer = pending}); }

void KernelBuilder::hoist(Hoist what, int registers) {
  append({.op = kHoist, .array = static_cast<int>(what), .integer = registers});
}

Value KernelBuilder::let(const Value& value) {
  if (!value.is_constant()) append({.op = kPin, .operands = {value.node()}});
  return value;
}

void KernelBuilder::when(const Value& condition, const std::function<void()>& body) {
  Values none;
  when(condition, none, body);
}

void KernelBuilder::when(const Value& condition, Values& state, const std::function<void()>& body) {
  if (condition.is(1)) body();
  if (condition.is_constant()) return;
  carry(state, body, {.op = Op::kIf, .operands = {condition.node()}});
}

void KernelBuilder::loop(int64_t count, int64_t unroll, const std::function<void(const Index&)>& body) {
  Values none;
  loop(count, unroll, none, body);
}

void KernelBuilder::loop(int64_t count, int64_t unroll, Values& state, const std::function<void(const Index&)>& body) {
  const auto copies = [&](const Index& first, int64_t how_many) {
    for (int64_t i = 0; i < how_many; ++i) {
      body(first + i);
      for (const Value& value : state) let(value);
    }
  };
  if (count <= unroll) return copies(0, count);
  // Iterations of equal length leave the fewest copies for the end.
  const int64_t iterations = ceil_div(count, unroll);
  const int64_t length = count / iterations;
  const int counter = pool_->intern({.op = Op::kLoop, .type = {ElementType::kI32}, .binding = bindings_++});
  const auto iteration = std::make_from_tuple<Index>(pool_->define_atom(counter, {0, count / length - 1}));
  carry(state, [&] { copies(iteration * length, length); },
        {.op = Op::kLoop, .type = {ElementType::kI32}, .result = counter, .integer = count / length});
  copies(count / length * length, count % length);
}

void KernelBuilder::carry(Values& state, const std::function<void()>& body, Instruction statement) {
  Values variables;
  for (const Value& value : state) variables.push_back(variable(value));
  const auto read_state = [&] {
    for (size_t i = 0; i < state.size(); ++i) state[i] = read(variables[i]);
  };
  std::vector<Instruction>* outer = std::exchange(block_, &statement.body);
  read_state();
  body();
  for (size_t i = 0; i < state.size(); ++i) assign(variables[i], state[i]);
  block_ = outer;
  append(std::move(statement));
  read_state();
}

Value KernelBuilder::shuffle_xor(const Value& value, int lane_mask) {
  return bind({.op = Op::kShuffleXor, .type = value.type(), .operands = {value.node()}, .integer = lane_mask});
}

Value KernelBuilder::subgroup_any(const Value& condition, int subgroup_size) {
  Value count = select(condition, 1.0F, 0.0F);
  for (int mask = 1; mask < subgroup_size; mask *= 2) count = count + shuffle_xor(count, mask);
  return 0.0F < bind({.op = Op::kShuffleXor, .operands = {count.node()}, .integer = 1, .flag = true});
}

void KernelBuilder::release_dependents() { append({.op = Op::kReleaseDependents}); }

void KernelBuilder::await_inputs() { append({.op = Op::kAwaitInputs}); }

Value KernelBuilder::matrix_zero(ElementType element) {
  return Value::of_node(pool_->intern({.op = Op::kMatrixZero, .type = {element, 1, Fragment::kAccumulator}}));
}

Value KernelBuilder::matrix_load(Fragment fragment, const Memory& memory, const Index& first, int64_t stride,
                                 bool by_columns) {
  ensure_aligned_rows(memory, first, stride);
  return Value::of_node(pool_->intern({.op = Op::kMatrixLoad,
                                       .type = {ElementType::kF16, 1, fragment},
                                       .operands = {first.value().node(), -1, -1},
                                       .array = memory.array,
                                       .integer = stride,
                                       .flag = by_columns,
                                       .epoch = epoch_of(memory)}));
}

void KernelBuilder::matrix_store(const Memory& memory, const Index& first, int64_t stride, const Value& accumulator) {
  ensure_aligned_rows(memory, first, stride);
  append({.op = Op::kMatrixStore,
          .operands = {first.value().node(), accumulator.node()},
          .array = memory.array,
          .integer = stride});
}

Value KernelBuilder::matrix_load_rows(Fragment fragment, const Memory& memory, const Index& row, bool transposed) {
  ensure(row.is_multiple_of(kVectorBytes / byte_size(memory.element)), "a matrix row is not aligned");
  return Value::of_node(pool_->intern({.op = Op::kMatrixLoadRows,
                                       .type = {memory.element, 1, fragment},
                                       .operands = {row.value().node(), -1, -1},
                                       .array = memory.array,
                                       .flag = transposed,
                                       .epoch = epoch_of(memory)}));
}

Values KernelBuilder::matrix_load_packed(const Memory& memory, const Index& index, int count) {
  constexpr int kFp16PerLane = 4;
  const int load = load_vector(memory, index, count * kFp16PerLane, Value::boolean(true));
  Values fragments;
  for (int64_t i = 0; i < count; ++i) {
    fragments.push_back(Value::of_node(pool_->intern({.op = Op::kMatrixFromLoad,
                                                      .type = {ElementType::kF16, 1, Fragment::kRight},
                                                      .operands = {load, -1, -1},
                                                      .integer = i * kFp16PerLane})));
  }
  return fragments;
}

Value KernelBuilder::mma(const Value& left, const Value& right, const Value& accumulator) {
  return bind(
      {.op = Op::kMma, .type = accumulator.type(), .operands = {left.node(), right.node(), accumulator.node()}});
}

Value KernelBuilder::matrix_element(const Value& accumulator, int element) {
  return Value::of_node(pool_->intern({.op = Op::kMatrixElement,
                                       .type = {accumulator.type().element},
                                       .operands = {accumulator.node(), -1, -1},
                                       .integer = element}));
}

Value KernelBuilder::make_fragment(Fragment fragment, ElementType element, std::span<const Value> floats) {
  Instruction statement{.op = Op::kMakeFragment, .type = {element, 1, fragment}};
  for (const Value& value : floats) statement.operands.push_back(value.node());
  return bind(std::move(statement));
}

Value KernelBuilder::variable(const Value& initial) {
  return bind({.op = Op::kVariable, .type = initial.type(), .operands = {initial.node()}});
}

void KernelBuilder::assign(const Value& variable, const Value& value) {
  append({.op = Op::kAssign, .operands = {variable.node(), value.node()}});
}

Value KernelBuilder::read(const Value& variable) {
  return bind({.op = Op::kRead, .type = variable.type(), .operands = {variable.node()}});
}

Value KernelBuilder::bind(Instruction statement) {
  const int result = pool_->intern({.op = statement.op, .type = statement.type, .binding = bindings_++});
  statement.result = result;
  append(std::move(statement));
  return Value::of_node(result);
}

void KernelBuilder::append(Instruction statement) { block_->push_back(std::move(statement)); }

Kernel KernelBuilder::finish(int subgroup_size) {
  resolve_hoists(*pool_, kernel_);
  linearize(*pool_, kernel_);
  verify(kernel_, subgroup_size);
  return std::move(kernel_);
}

}  // namespace litefuse::ir
