#include "kernels/resident_gemv.h"

#include <functional>
#include <utility>

#include "base/arithmetic.h"
#include "kernels/stages/simt_stage.h"

namespace litefuse::kernels {
namespace {

constexpr int64_t kGroup = GemvLayout::kGroup;
constexpr int64_t kUnroll = 8;

}  // namespace

Packing gemv_packing(const GemvLayout& layout) {
  return {.origin = {0, 0}, .digits = {{1, kGroup, layout.groups()}, {0, 1, layout.n}, {1, 1, kGroup}}};
}

Source read_gemv_packing(KernelBuilder& k, const ir::Memory& memory, const GemvLayout& layout) {
  const auto read = [&k, memory, n = layout.n](const Coords& at) {
    return k.load(memory, (at[1] / kGroup * n + at[0]) * kGroup + at[1] % kGroup);
  };
  return {{layout.n, layout.groups() * kGroup}, read, true};
}

ResidentGemv::ResidentGemv(KernelBuilder& k, const GemvLayout& layout, Source matrix, const ir::Memory& shared)
    : k_(k), layout_(layout), matrix_(std::move(matrix)), shared_(shared) {
  for (int64_t pass = 0; layout.register_groups > 0 && pass < ceil_div(layout.n, k.threads()); ++pass) {
    Values& row = registers_.emplace_back();
    for (int64_t i = 0; i < layout.register_groups * kGroup; ++i)
      row.push_back(k.let(read_or(matrix_, {output_in_pass(pass), i}, 0)));
  }
  if (layout.shared_groups == 0) return;
  for_each_item(k, layout.shared_groups * layout.n, 1, [&](const Index& item) {
    Values group;
    for (int64_t i = 0; i < kGroup; ++i)
      group.push_back(read_or(matrix_, {item % layout.n, (item / layout.n + layout.register_groups) * kGroup + i}, 0));
    k.store(shared, item * kGroup, group);
  });
}

Index ResidentGemv::output_in_pass(const Index& pass) const {
  return clamp(pass * k_.threads() + k_.thread_id(), 0, layout_.n - 1);
}

void ResidentGemv::multiply(const Source& vector, const Sink& sink) const {
  const int64_t passes = ceil_div(layout_.n, k_.threads());
  const auto run_pass = [&](const Index& pass) {
    k_.when(pass * k_.threads() + k_.thread_id() < layout_.n, [&] { multiply_row(pass, vector, sink); });
  };
  if (registers_.empty()) return k_.loop(passes, 1, run_pass);
  for (int64_t pass = 0; pass < passes; ++pass) run_pass(pass);
}

// One sum for each lane of a group keeps four multiply-adds in flight.
void ResidentGemv::multiply_row(const Index& pass, const Source& vector, const Sink& sink) const {
  const Index output = output_in_pass(pass);
  Values sums(kGroup, 0.0F);
  const auto add_group = [&](const Index& group, const std::function<Value(int64_t)>& weight) {
    for (int64_t i = 0; i < kGroup; ++i) sums[i] = fma(read_or(vector, {0, group * kGroup + i}, 0), weight(i), sums[i]);
  };
  for (int64_t group = 0; group < layout_.register_groups; ++group)
    add_group(group, [&](int64_t i) { return registers_[pass.offset()][group * kGroup + i]; });
  k_.loop(layout_.shared_groups, kUnroll, sums, [&](const Index& group) {
    add_group(group + layout_.register_groups,
              [&](int64_t i) { return k_.load(shared_, (group * layout_.n + output) * kGroup + i); });
  });
  k_.loop(layout_.streamed_groups(), kUnroll, sums, [&](const Index& streamed) {
    const Index group = streamed + (layout_.register_groups + layout_.shared_groups);
    add_group(group, [&](int64_t i) { return read_or(matrix_, {output, group * kGroup + i}, 0); });
  });
  const Values total = {(sums[0] + sums[1]) + (sums[2] + sums[3])};
  sink({0, output}, total);
}

int64_t ResidentGemv::iterations(const GemvLayout& layout, int64_t threads) {
  const int64_t each =
      ir::loop_iterations(layout.shared_groups, kUnroll) + ir::loop_iterations(layout.streamed_groups(), kUnroll);
  return ceil_div(layout.n, threads) * (each + 1) + 1;
}

}  // namespace litefuse::kernels
