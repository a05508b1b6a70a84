#include "print/cuda/hopper.h"

#include <fmt/core.h>

namespace litefuse::print::ptx {

Helper mbarrier_init() {
  return macro("MBARRIER_INIT", "signal, copies", "mbarrier.init.shared.b64 [%0], %1; fence.proxy.async.shared::cta;",
               "", R"("r"(signal), "n"(copies))");
}

// On sm_120 a copy to shared::cluster is a call into the driver, which then reserves gigabytes. shared::cta needs
// PTX 8.6, which every compiler for Blackwell has.
Helper bulk_copy(int architecture) {
  return macro("BULK_COPY", "to, to_offset, from, from_offset, bytes, signal",
               fmt::format("mbarrier.arrive.expect_tx.shared.b64 _, [%5], %4; "
                           "cp.async.bulk.shared::{}.global.mbarrier::complete_tx::bytes [%0+%1], [%2+%3], %4, [%5];",
                           architecture >= 100 ? "cta" : "cluster"),
               "", R"("r"(to), "n"(to_offset), "l"(from), "n"(from_offset), "n"(bytes), "r"(signal))");
}

Helper mbarrier_wait() {
  return macro("MBARRIER_WAIT", "signal, parity",
               "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", "",
               R"("r"(signal), "r"(parity))");
}

Helper expect() {
  return macro("EXPECT", "signal, bytes", "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "",
               R"("r"(signal), "n"(bytes))");
}

Helper send() {
  return macro("SEND", "to, offset, member, signal, x, y, z, w",
               "{ .reg .u32 a, s; mapa.shared::cluster.u32 a, %0, %2; mapa.shared::cluster.u32 s, %3, %2; "
               "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [a+%1], {%4, %5, %6, %7}, [s]; }",
               "", R"("r"(to), "n"(offset), "r"(member), "r"(signal), "f"(x), "f"(y), "f"(z), "f"(w))");
}

Helper cluster_barrier() {
  return macro("CLUSTER_BARRIER", "",
               "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;", "", "");
}

Helper commit_copies() { return macro("COMMIT_COPIES", "", "cp.async.commit_group;", "", ""); }

Helper await_copy_groups() {
  return macro("AWAIT_COPY_GROUPS", "pending", "cp.async.wait_group %0; fence.proxy.async.shared::cta;", "",
               R"("n"(pending))");
}

// A descriptor has the address from bit 0, the distance between 8x8 blocks along the depth from bit 16, and that along
// the rows from bit 32, all in units of 16 bytes. Bit 62 asks for the swizzle of 128 bytes.
// In a cluster, the upper bits of an address name its group, and must not spill into those fields.
Helper wgmma(int64_t fragments) {
  constexpr int kSteps = 4;
  constexpr uint64_t kLeftLayout = (1ULL << 62U) | (64ULL << 32U) | (1ULL << 16U);
  constexpr uint64_t kRightLayout = (64ULL << 32U) | (8ULL << 16U);
  std::string parameters = "left, right";
  std::string registers;
  std::string outputs;
  for (int64_t i = 0; i < 4 * fragments; ++i) {
    if (i % 4 == 0) parameters += fmt::format(", s{}", i / 4);
    registers += fmt::format("{}%{}", i == 0 ? "" : ", ", i);
    outputs += fmt::format(R"({}"+f"(s{}.{}))", i == 0 ? "" : ", ", i / 4, std::string_view("xyzw")[i % 4]);
  }
  std::string code = "wgmma.fence.sync.aligned; ";
  std::string inputs;
  for (int step = 0; step < kSteps; ++step) {
    const int64_t operand = 4 * fragments + 2L * step;
    code += fmt::format("wgmma.mma_async.sync.aligned.m64n{}k16.f32.f16.f16 {{{}}}, %{}, %{}, 1, 1, 1, 0, 0; ",
                        8 * fragments, registers, operand, operand + 1);
    inputs += fmt::format(R"({}"l"(((left) & 0x3FFFF) / 16 + {:#x}ULL), "l"(((right) & 0x3FFFF) / 16 + {:#x}ULL))",
                          step == 0 ? "" : ", ", kLeftLayout + 2UL * step, kRightLayout + 16UL * step);
  }
  return macro("WGMMA", parameters, code + "wgmma.commit_group.sync.aligned;", outputs, inputs);
}

Helper await_wgmma() {
  return macro("AWAIT_WGMMA", "pending", "wgmma.wait_group.sync.aligned %0;", "", R"("n"(pending))");
}

Helper hold_sums() { return macro("HOLD_SUMS", "s", "", R"("+f"(s.x), "+f"(s.y), "+f"(s.z), "+f"(s.w))", ""); }

}  // namespace litefuse::print::ptx
