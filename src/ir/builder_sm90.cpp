// The statements of KernelBuilder that came with Hopper: mbarriers, TMA, clusters and wgmma.

#include <utility>

#include "base/error.h"
#include "ir/builder.h"

namespace litefuse::ir {
namespace {

void ensure_aligned(const Memory& memory, const Index& index, int64_t bytes) {
  ensure(index.is_multiple_of(bytes / byte_size(memory.element)), "an asynchronous access is not aligned");
}

constexpr int64_t kTileAlignment = kSwizzleRows * kSwizzleBytes;

}  // namespace

void KernelBuilder::mbarrier_init(const Index& mbarrier, int arrivals) {
  shared(0, mbarrier.highest() + kMbarrierBytes, ElementType::kI32);
  append({.op = Op::kMbarrierInit, .operands = {mbarrier.value().node()}, .integer = arrivals});
}

void KernelBuilder::mbarrier_arrive(const Index& mbarrier, const std::optional<Index>& rank) {
  Instruction statement{.op = Op::kMbarrierArrive, .operands = {mbarrier.value().node()}};
  if (rank) statement.operands.push_back(rank->value().node());
  append(std::move(statement));
  ++barriers_;  // Others may now overwrite what this thread has read.
}

void KernelBuilder::mbarrier_track_copies(const Index& mbarrier) {
  append({.op = Op::kMbarrierTrack, .operands = {mbarrier.value().node()}});
}

void KernelBuilder::mbarrier_wait(const Index& mbarrier, const Index& phase) {
  append({.op = Op::kMbarrierWait, .operands = {mbarrier.value().node(), (phase % 2).value().node()}});
}

void KernelBuilder::expect(const Index& mbarrier, int64_t bytes) {
  append({.op = Op::kMbarrierExpect, .operands = {mbarrier.value().node()}, .integer = bytes});
}

void KernelBuilder::bulk_copy(const Memory& to, const Index& index, const Memory& from, const Index& source,
                              int64_t count, const Index& mbarrier, bool multicast) {
  for (const Index& each : {index, source, Index(count)}) ensure_aligned(to, each, 16);
  append({.op = Op::kBulkCopy,
          .operands = {index.value().node(), source.value().node(), mbarrier.value().node()},
          .array = to.array,
          .source = from.array,
          .integer = count,
          .flag = multicast});
}

int KernelBuilder::add_tensor_map(TensorMap map) {
  kernel_.tensor_maps.push_back(std::move(map));
  return static_cast<int>(kernel_.tensor_maps.size()) - 1;
}

void KernelBuilder::tensor_copy(const Memory& to, const Index& index, int map, std::span<const Index> origin,
                                const Index& mbarrier) {
  ensure_aligned(to, index, kTileAlignment);
  ensure(origin.size() == kernel_.tensor_maps.at(map).extents.size(), "a tensor copy has the wrong rank");
  Instruction statement{.op = Op::kTensorCopy,
                        .operands = {index.value().node(), mbarrier.value().node()},
                        .array = to.array,
                        .integer = map};
  for (const Index& coordinate : origin) statement.operands.push_back(coordinate.value().node());
  append(std::move(statement));
}

void KernelBuilder::send(const Memory& memory, const Index& index, const Index& rank, const Index& mbarrier,
                         std::span<const Value> floats) {
  for (const Index& each : {index, Index(std::ssize(floats))}) ensure_aligned(memory, each, 16);
  for (int64_t first = 0; first < std::ssize(floats); first += 4) {
    Instruction statement{.op = Op::kSend,
                          .operands = {(index + first).value().node(), rank.value().node(), mbarrier.value().node()},
                          .array = memory.array};
    for (const Value& value : floats.subspan(first, 4)) statement.operands.push_back(value.node());
    append(std::move(statement));
  }
}

void KernelBuilder::cluster_barrier(int workgroups) {
  kernel_.cluster = workgroups;
  append({.op = Op::kClusterBarrier});
}

void KernelBuilder::set_registers(int count, bool raises) {
  append({.op = Op::kSetRegisters, .integer = count, .flag = raises});
}

void KernelBuilder::exit() { append({.op = Op::kExit}); }
void KernelBuilder::proxy_fence() { append({.op = Op::kProxyFence}); }

void KernelBuilder::wgmma(WgmmaForm form, const Memory& memory, const Index& right, const Index& left,
                          std::span<const Value> accumulators) {
  ensure_aligned(memory, left, kTileAlignment);
  append_wgmma(form, memory, right, Values{left.value()}, accumulators);
}

void KernelBuilder::wgmma(WgmmaForm form, const Memory& memory, const Index& right,
                          std::span<const Value> left_fragments, std::span<const Value> accumulators) {
  form.left_in_registers = true;
  append_wgmma(form, memory, right, left_fragments, accumulators);
}

void KernelBuilder::append_wgmma(WgmmaForm form, const Memory& memory, const Index& right, std::span<const Value> left,
                                 std::span<const Value> accumulators) {
  ensure_aligned(memory, right, kTileAlignment);
  form.input = memory.element == ElementType::kF16   ? WgmmaInput::kFp16
               : memory.element == ElementType::kF32 ? WgmmaInput::kTf32
                                                     : WgmmaInput::kInt8;
  Instruction statement{
      .op = Op::kWgmma, .operands = {right.value().node()}, .array = memory.array, .integer = form.encode()};
  for (const Value& value : left) statement.operands.push_back(value.node());
  for (const Value& value : accumulators) statement.operands.push_back(value.node());
  append(std::move(statement));
}

void KernelBuilder::wgmma_commit() { append({.op = Op::kWgmmaCommit}); }

void KernelBuilder::await_wgmma(int64_t pending, const Values& accumulators) {
  Instruction statement{.op = Op::kAwaitWgmma, .integer = pending};
  for (const Value& variable : accumulators) statement.operands.push_back(variable.node());
  append(std::move(statement));
}

}  // namespace litefuse::ir
