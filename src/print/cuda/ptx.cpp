#include "print/cuda/ptx.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace litefuse::print::ptx {
namespace {

struct SpaceNames {
  std::string_view in_macro;
  std::string_view in_ptx;
  char address_constraint;
};

const SpaceNames& names_of(Space space) {
  static constexpr std::array<SpaceNames, 4> kNames = {
      {{"SHARED", "shared", 'r'}, {"GLOBAL", "global", 'l'}, {"CONSTANT", "global.nc", 'l'}, {"EARLY", "global", 'l'}}};
  return kNames.at(static_cast<size_t>(space));
}

int64_t word_count(int64_t bytes) { return std::max<int64_t>(1, bytes / 4); }

std::string access_type(int64_t bytes) {
  return bytes <= 4 ? fmt::format("u{}", bytes * 8) : fmt::format("v{}.u32", bytes / 4);
}

// `pattern` for each word, with {0} as the word's number and {1} as its field.
std::string each_word(int64_t count, std::string_view pattern) {
  constexpr std::string_view kFields = "xyzw";
  std::string text;
  for (int64_t i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + fmt::format(fmt::runtime(pattern), i, kFields[i]);
  return text;
}

// The asm statement's first `count` operands, as one PTX operand.
std::string registers(int64_t count) { return count == 1 ? "%0" : fmt::format("{{{}}}", each_word(count, "%{0}")); }

std::string address_inputs(Space space) {
  return fmt::format(R"("{}"(address), "n"(offset))", names_of(space).address_constraint);
}

}  // namespace

Helper macro(const std::string& name, std::string_view parameters, std::string_view code, std::string_view outputs,
             std::string_view inputs) {
  return {name, fmt::format(R"(#define {}({}) asm volatile("{}" : {} : {}))", name, parameters, code, outputs, inputs)};
}

Helper load(Space space, int64_t bytes, bool guarded) {
  const int64_t words = word_count(bytes);
  const std::string name = fmt::format("LOAD_{}_{}", names_of(space).in_macro, bytes);
  const std::string code = fmt::format("ld.{}.{} {}, [%{}+%{}];", names_of(space).in_ptx, access_type(bytes),
                                       registers(words), words, words + 1);
  if (!guarded) {
    return macro(name, "words, address, offset", code, each_word(words, R"("=r"(words.{1}))"), address_inputs(space));
  }
  return macro(name + "_IF", "words, address, offset, guard",
               fmt::format("{{ .reg .pred p; setp.ne.b32 p, %{}, 0; @p {} }}", words + 2, code),
               each_word(words, R"("+r"(words.{1}))"), address_inputs(space) + R"(, "r"((int)(guard)))");
}

Helper store(Space space, int64_t bytes) {
  const int64_t words = word_count(bytes);
  return macro(fmt::format("STORE_{}_{}", names_of(space).in_macro, bytes),
               "address, offset, " + each_word(words, "{1}"),
               fmt::format("st.{}.{} [%{}+%{}], {};", names_of(space).in_ptx, access_type(bytes), words, words + 1,
                           registers(words)),
               "", each_word(words, R"("r"({1}))") + ", " + address_inputs(space));
}

Helper async_copy(int64_t bytes, bool guarded) {
  const std::string name = fmt::format("COPY_{}", bytes);
  const std::string parameters = "to, to_offset, from, from_offset";
  // Only copies of 16 bytes can bypass the first-level cache.
  const std::string code =
      fmt::format("cp.async.{}.shared.global [%0+%1], [%2+%3], {}", bytes == 16 ? "cg" : "ca", bytes);
  const std::string inputs = R"("r"(to), "n"(to_offset), "l"(from), "n"(from_offset))";
  if (!guarded) return macro(name, parameters, code + ";", "", inputs);
  return macro(name + "_IF", parameters + ", guard", code + ", %4;", "",
               fmt::format(R"({}, "r"((guard) ? {} : 0))", inputs, bytes));
}

Helper commit_copies() { return macro("COMMIT_COPIES", "", "cp.async.commit_group;", "", ""); }

Helper await_copy_groups() {
  return macro("AWAIT_COPY_GROUPS", "pending", "cp.async.wait_group %0;", "", R"("n"(pending))");
}

Helper load_matrices(int64_t count, bool transposed) {
  return macro(fmt::format("LOAD_MATRICES_{}{}", count, transposed ? "_TRANSPOSED" : ""), "words, address, offset",
               fmt::format("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, [%{}+%{}];", count,
                           transposed ? ".trans" : "", registers(count), count, count + 1),
               each_word(count, R"("=r"(words.{1}))"), address_inputs(Space::kShared));
}

Helper prefetch() {
  return macro("PREFETCH", "address, offset", "prefetch.global.L2 [%0+%1];", "", address_inputs(Space::kGlobal));
}

// ptxas moves arithmetic down to its first use, so this is one: a store that never happens, as grids have one axis.
Helper keep() {
  return macro("KEEP", "value", "{ .reg .pred p; setp.eq.u32 p, %1, 2; @p st.shared.u32 [%0], %0; }", "",
               R"("r"(value), "r"(gridDim.y))");
}

// As a function, so that both words are computed and no branch is made.
Helper select_word() {
  return {
      "select_word",
      "__device__ __forceinline__ unsigned select_word(bool first, unsigned a, unsigned b) { return first ? a : b; }"};
}

Helper float_limit(std::string_view instruction) {
  return {fmt::format("{}_nan", instruction),
          fmt::format(R"(__device__ __forceinline__ float {0}_nan(float a, float b) {{
  asm("{0}.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}})",
                      instruction)};
}

Helper half_pair_limit(std::string_view instruction) {
  return {fmt::format("{}_pair", instruction),
          fmt::format(R"(__device__ __forceinline__ unsigned {0}_pair(unsigned a, unsigned b) {{
  asm("{0}.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}})",
                      instruction)};
}

Helper half_to_float(bool high) {
  const std::string_view half = high ? "high" : "low";
  return {fmt::format("{}_half", half), fmt::format(R"(__device__ __forceinline__ float {0}_half(unsigned word) {{
  float x;
  asm("{{ .reg .f16 low, high; mov.b32 {{low, high}}, %1; cvt.f32.f16 %0, {0}; }}" : "=f"(x) : "r"(word));
  return x;
}})",
                                                    half)};
}

Helper pack_fp16(int architecture) {
  const std::string_view code =
      architecture >= 80 ? "cvt.rn.f16x2.f32 %0, %2, %1;"
                         : "{ .reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }";
  return {"pack_fp16", fmt::format(R"(__device__ __forceinline__ unsigned pack_fp16(float low, float high) {{
  unsigned word;
  asm("{}" : "=r"(word) : "f"(low), "f"(high));
  return word;
}})",
                                   code)};
}

Helper half_arithmetic(std::string_view instruction) {
  return {fmt::format("{}_fp16", instruction),
          fmt::format(R"(__device__ __forceinline__ unsigned {0}_fp16(unsigned a, unsigned b) {{
  unsigned short result;
  asm("{0}.rn.f16 %0, %1, %2;" : "=h"(result) : "h"((unsigned short)a), "h"((unsigned short)b));
  return result;
}})",
                      instruction)};
}

Helper unpack_pair() {
  return {"unpack_pair",
          R"(__device__ __forceinline__ unsigned unpack_pair(unsigned word, unsigned bytes, unsigned mask,
                                                unsigned flip, unsigned scale, unsigned offset) {
  word = __byte_perm(word, 0, bytes);
  asm("lop3.b32 %0, %0, %1, %2, 0x6a; fma.rn.f16x2 %0, %0, %3, %4;"
      : "+r"(word) : "r"(mask), "r"(flip), "r"(scale), "r"(offset));
  return word;
})"};
}

Helper multiply_pair() {
  return {"multiply_pair", R"(__device__ __forceinline__ unsigned multiply_pair(unsigned a, unsigned b) {
  asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
})"};
}

Helper dot4() {
  return {"dot4", R"(__device__ __forceinline__ int dot4(int a, int b, int c) {
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
})"};
}

Helper multiply_wide() {
  return {"multiply_wide", R"(__device__ __forceinline__ long long multiply_wide(int a, int b) {
  long long product;
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
})"};
}

Helper matrix_multiply_add(int k) {
  if (k == 32) {
    return {"mma_m16n8k32", R"(__device__ __forceinline__ int4 mma_m16n8k32(uint4 a, uint2 b, int4 c) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+r"(c.x), "+r"(c.y), "+r"(c.z), "+r"(c.w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return c;
})"};
  }
  if (k == 8) {
    return {"mma_m16n8k8", R"(__device__ __forceinline__ float4 mma_m16n8k8(uint2 a, unsigned b, float4 c) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w) : "r"(a.x), "r"(a.y), "r"(b));
  return c;
})"};
  }
  return {"mma_m16n8k16", R"(__device__ __forceinline__ float4 mma_m16n8k16(uint4 a, uint2 b, float4 c) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return c;
})"};
}

}  // namespace litefuse::print::ptx
