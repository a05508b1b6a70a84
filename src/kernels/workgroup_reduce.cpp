#include "kernels/workgroup_reduce.h"

#include <array>

#include "base/arithmetic.h"
#include "kernels/accumulation.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kSerialParts = 16;  // Without shuffles, so many threads each reduce a share first.

int64_t count_parts(int threads, int subgroup_size) {
  return subgroup_size > 0 ? threads / subgroup_size : kSerialParts;
}

int64_t pitch_of(int threads, int subgroup_size) {
  return round_up(count_parts(threads, subgroup_size), 4) + (subgroup_size > 0 ? 0 : threads);
}

Value reduce_run(KernelBuilder& k, Reduction reduction, const ir::Memory& memory, const Index& first, int64_t count) {
  if (count == 1) return k.load(memory, first);
  return combine(reduction, reduce_run(k, reduction, memory, first, count / 2),
                 reduce_run(k, reduction, memory, first + count / 2, count - count / 2));
}

}  // namespace

int64_t workgroup_reduce_bytes(int64_t count, int threads, int subgroup_size) {
  return count * pitch_of(threads, subgroup_size) * byte_size(ElementType::kF32);
}

Values workgroup_reduce(KernelBuilder& k, std::span<const Reduction> reductions, Values values, int64_t shared_offset,
                        int subgroup_size) {
  const int64_t count = std::ssize(values);
  const int64_t parts = count_parts(k.threads(), subgroup_size);
  const int64_t pitch = pitch_of(k.threads(), subgroup_size);
  const ir::Memory scratch =
      k.shared(shared_offset, workgroup_reduce_bytes(count, k.threads(), subgroup_size), ElementType::kF32);
  const Index thread = k.thread_id();
  if (subgroup_size > 0) {
    for (int distance = 1; distance < subgroup_size; distance *= 2) {
      for (int64_t i = 0; i < count; ++i)
        values[i] = combine(reductions[i], values[i], k.shuffle_xor(values[i], distance));
    }
    k.when(thread % subgroup_size < 1, [&] {
      for (int64_t i = 0; i < count; ++i) k.store(scratch, thread / subgroup_size + i * pitch, std::array{values[i]});
    });
  } else {
    for (int64_t i = 0; i < count; ++i) k.store(scratch, thread + i * pitch + parts, std::array{values[i]});
    k.barrier();
    const int64_t share = k.threads() / parts;
    const Index part = clamp(thread, 0, parts - 1);
    k.when(thread < parts, [&] {
      for (int64_t i = 0; i < count; ++i) {
        k.store(scratch, part + i * pitch,
                std::array{reduce_run(k, reductions[i], scratch, part * share + i * pitch + parts, share)});
      }
    });
  }
  k.barrier();
  for (int64_t i = 0; i < count; ++i) values[i] = k.let(reduce_run(k, reductions[i], scratch, i * pitch, parts));
  return values;
}

Value team_sum(KernelBuilder& k, Value value, int64_t team) {
  for (int distance = 1; distance < team; distance *= 2) value = value + k.shuffle_xor(value, distance);
  return value;
}

}  // namespace litefuse::kernels
