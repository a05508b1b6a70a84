#include "print/cuda/hopper.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <vector>

namespace litefuse::print::ptx {

Helper mbarrier_init() {
  return macro("MBARRIER_INIT", "mbarrier, arrivals",
               "mbarrier.init.shared.b64 [%0], %1; fence.proxy.async.shared::cta;", "",
               R"("r"(mbarrier), "n"(arrivals))");
}

// On sm_120 a copy to shared::cluster is a call into the driver, which then reserves gigabytes. shared::cta needs
// PTX 8.6, which every compiler for Blackwell has.
Helper bulk_copy(int architecture) {
  return macro("BULK_COPY", "to, to_offset, from, from_offset, bytes, mbarrier",
               fmt::format("mbarrier.arrive.expect_tx.shared.b64 _, [%5], %4; "
                           "cp.async.bulk.shared::{}.global.mbarrier::complete_tx::bytes [%0+%1], [%2+%3], %4, [%5];",
                           architecture >= 100 ? "cta" : "cluster"),
               "", R"("r"(to), "n"(to_offset), "l"(from), "n"(from_offset), "n"(bytes), "r"(mbarrier))");
}

Helper mbarrier_wait() {
  return macro("MBARRIER_WAIT", "mbarrier, parity",
               "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", "",
               R"("r"(mbarrier), "r"(parity))");
}

Helper mbarrier_expect() {
  return macro("MBARRIER_EXPECT", "mbarrier, bytes", "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "",
               R"("r"(mbarrier), "n"(bytes))");
}

Helper send() {
  return macro("SEND", "to, offset, rank, mbarrier, x, y, z, w",
               "{ .reg .u32 a, s; mapa.shared::cluster.u32 a, %0, %2; mapa.shared::cluster.u32 s, %3, %2; "
               "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [a+%1], {%4, %5, %6, %7}, [s]; }",
               "", R"("r"(to), "n"(offset), "r"(rank), "r"(mbarrier), "f"(x), "f"(y), "f"(z), "f"(w))");
}

Helper cluster_barrier() {
  return macro("CLUSTER_BARRIER", "",
               "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;", "", "");
}

Helper mbarrier_arrive(bool remote) {
  if (!remote)
    return macro("MBARRIER_ARRIVE", "mbarrier", "mbarrier.arrive.shared.b64 _, [%0];", "", R"("r"(mbarrier))");
  return macro("MBARRIER_ARRIVE_AT", "mbarrier, rank",
               "{ .reg .u32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [a]; }", "",
               R"("r"(mbarrier), "r"(rank))");
}

Helper mbarrier_track() {
  return macro("MBARRIER_TRACK", "mbarrier", "cp.async.mbarrier.arrive.shared.b64 [%0];", "", R"("r"(mbarrier))");
}

Helper multicast_copy() {
  return macro(
      "MULTICAST_COPY", "to, to_offset, from, from_offset, bytes, mbarrier, mask",
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%0+%1], [%2+%3], %4, [%5], %6;",
      "", R"("r"(to), "n"(to_offset), "l"(from), "n"(from_offset), "n"(bytes), "r"(mbarrier), "h"((short)(mask)))");
}

Helper tensor_copy(size_t rank) {
  std::string parameters = "to, to_offset, map, bytes, mbarrier";
  std::string inputs = R"("r"(to), "n"(to_offset), "l"(&map), "n"(bytes), "r"(mbarrier))";
  std::string coordinates;
  for (size_t i = 0; i < rank; ++i) {
    parameters += fmt::format(", x{}", i);
    inputs += fmt::format(R"(, "r"(x{}))", i);
    coordinates += fmt::format("{}%{}", i == 0 ? "" : ", ", 5 + i);
  }
  return macro(fmt::format("TENSOR_COPY_{}", rank), parameters,
               fmt::format("mbarrier.arrive.expect_tx.shared.b64 _, [%4], %3; cp.async.bulk.tensor.{}d.shared::cluster."
                           "global.mbarrier::complete_tx::bytes [%0+%1], [%2, {{{}}}], [%4];",
                           rank, coordinates),
               "", inputs);
}

Helper prefetch_tensor_map() {
  Helper helper = macro("PREFETCH_TENSOR_MAP", "map", "prefetch.tensormap [%0];", "", R"("l"(&map))");
  helper.definition += "\nstruct __align__(64) TensorMap { unsigned long long words[16]; };";
  return helper;
}

Helper partial_barrier() { return macro("PARTIAL_BARRIER", "threads", "bar.sync 1, %0;", "", R"("n"(threads))"); }

Helper set_registers(bool raises) {
  return macro(raises ? "RAISE_REGISTERS" : "LOWER_REGISTERS", "count",
               fmt::format("setmaxnreg.{}.sync.aligned.u32 %0;", raises ? "inc" : "dec"), "", R"("n"(count))");
}

Helper proxy_fence() { return macro("PROXY_FENCE", "", "fence.proxy.async.shared::cta;", "", ""); }

Helper wgmma() { return {"WGMMA", "#define WGMMA(form, fragments, ...) WGMMA_##form##_##fragments(__VA_ARGS__)"}; }

// A descriptor has the address from bit 0, the leading byte offset from bit 16 and the stride from one block of eight
// rows to the next from bit 32, all in units of 16 bytes. Bit 62 asks for the swizzle of 128 bytes.
// In a cluster, the upper bits of an address name its workgroup, and must not spill into those fields.
Helper wgmma_instance(const ir::WgmmaForm& form, int64_t fragments) {
  constexpr uint64_t kSwizzled = (1ULL << 62U) | (64ULL << 32U) | (1ULL << 16U);
  constexpr uint64_t kCoreMatrices = (64ULL << 32U) | (8ULL << 16U);
  const bool transposed = form.right == ir::RightLayout::kTransposed;
  const bool core_matrices = form.right == ir::RightLayout::kCoreMatrices;
  const uint64_t right_step = core_matrices ? 16 : transposed ? 128 : 2;

  std::vector<std::string> parameters = {"right"};
  std::vector<std::string> operands;
  const auto add_operand = [&](std::string text) {
    operands.push_back(std::move(text));
    return fmt::format("%{}", operands.size() - 1);
  };
  const auto add_descriptor = [&](std::string_view address, uint64_t bits) {
    return add_operand(fmt::format(R"("l"((({}) & 0x3FFFF) / 16 + {:#x}ULL))", address, bits));
  };
  const auto add_fragment = [&](std::string_view access, const std::string& name) {
    std::vector<std::string> fields;
    for (const char field : std::string_view("xyzw"))
      fields.push_back(add_operand(fmt::format(R"("{}"({}.{}))", access, name, field)));
    return fmt::format("{}", fmt::join(fields, ", "));
  };

  constexpr std::array kTypes = {"k16.f32.f16.f16", "k8.f32.tf32.tf32", "k32.s32.u8.s8"};
  const bool is_int8 = form.input == ir::WgmmaInput::kInt8;
  const std::string constraint = {form.overwrites ? '=' : '+', is_int8 ? 'r' : 'f'};
  // The operands' signs, and for fp16 whether they are transposed.
  std::string modifiers = is_int8 ? "" : ", 1, 1";
  if (form.input == ir::WgmmaInput::kFp16)
    modifiers += fmt::format("{}, {:d}", form.left_in_registers ? "" : ", 0", transposed);
  std::vector<std::string> accumulators;
  accumulators.reserve(fragments);
  for (int64_t i = 0; i < fragments; ++i) accumulators.push_back(add_fragment(constraint, fmt::format("s{}", i)));
  std::string code = "wgmma.fence.sync.aligned;";
  for (uint64_t step = 0; step < form.steps; ++step) {
    if (form.left_in_registers || step == 0) parameters.push_back(fmt::format("left{}", step));
    const std::string left = form.left_in_registers ? "{" + add_fragment("r", parameters.back()) + "}"
                                                    : add_descriptor("left0", kSwizzled + 2 * step);
    const std::string right = add_descriptor("right", (core_matrices ? kCoreMatrices : kSwizzled) + right_step * step);
    code += fmt::format(" wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, {}, {}, {:d}{};", 8 * fragments,
                        kTypes.at(static_cast<size_t>(form.input)), fmt::join(accumulators, ", "), left, right,
                        !form.overwrites || step > 0, modifiers);
  }
  for (int64_t i = 0; i < fragments; ++i) parameters.push_back(fmt::format("s{}", i));
  const auto inputs = operands.begin() + 4 * fragments;
  return macro(fmt::format("WGMMA_{}_{}", form.encode(), fragments), fmt::format("{}", fmt::join(parameters, ", ")),
               code, fmt::format("{}", fmt::join(operands.begin(), inputs, ", ")),
               fmt::format("{}", fmt::join(inputs, operands.end(), ", ")));
}

Helper wgmma_commit() { return macro("WGMMA_COMMIT", "", "wgmma.commit_group.sync.aligned;", "", ""); }

Helper await_wgmma() {
  return macro("AWAIT_WGMMA", "pending", "wgmma.wait_group.sync.aligned %0;", "", R"("n"(pending))");
}

Helper hold_accumulator(bool of_integers) {
  if (of_integers) return macro("HOLD_INTEGERS", "s", "", R"("+r"(s.x), "+r"(s.y), "+r"(s.z), "+r"(s.w))", "");
  return macro("HOLD_ACCUMULATOR", "s", "", R"("+f"(s.x), "+f"(s.y), "+f"(s.z), "+f"(s.w))", "");
}

}  // namespace litefuse::print::ptx
