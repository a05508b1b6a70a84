#include "kernels/access/buffer.h"

#include <utility>

namespace litefuse::kernels {
namespace {

Index address(const Buffer& buffer, const Coords& at) {
  Index index = flatten(at, buffer.shape);
  int64_t count = element_count(buffer.shape);
  for (const auto& [run, stride, offset] : buffer.embeddings) {
    index = (count == run ? index : index / run * stride + index % run) + offset;
    count = count / run * stride;
  }
  return index;
}

}  // namespace

Source read_buffer(KernelBuilder& k, const Buffer& buffer) {
  const auto read = [&k, buffer](const Coords& at) {
    return k.load(buffer.memory, address(buffer, at), contains(buffer.shape, at));
  };
  return {buffer.shape, read, true};
}

Sink write_buffer(KernelBuilder& k, const Buffer& buffer, std::function<Value(const Coords&)> owns) {
  return [&k, buffer, owns = std::move(owns)](const Coords& first, std::span<const Value> lanes) {
    const auto guard_of = [&](const Coords& at) { return contains(buffer.shape, at) && owns(at); };
    const auto count = static_cast<int64_t>(lanes.size());
    for (int64_t begin = 0, end = 0; begin < count; begin = end) {
      const Index index = address(buffer, next_lane(first, begin));
      const Value guard = guard_of(next_lane(first, begin));
      for (end = begin + 1; end < count; ++end) {
        const Coords at = next_lane(first, end);
        if (!address(buffer, at).same_as(index + (end - begin)) || !guard_of(at).same_as(guard)) break;
      }
      if (guard.is(0)) continue;
      const std::span<const Value> run = lanes.subspan(begin, end - begin);
      // Evaluated before the guard, the values' loads can be issued early and together.
      for (const Value& value : run) k.let(value);
      k.when(guard, [&] { k.store(buffer.memory, index, run); });
    }
  };
}

}  // namespace litefuse::kernels
