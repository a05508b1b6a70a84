#pragma once

// Follows services.h, before each kernel: the part of CUDA that the printer uses, and a host twin of each helper in
// src/print/cuda/ptx.h. Anything else fails to compile. Kernels are compiled without optimization, hence the macros.

namespace emulator = litefuse::emulator;

#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __cluster_dims__(...)

// clang-format off
struct uint1 { unsigned x; };
struct uint2 { unsigned x, y; };
struct uint4 { unsigned x, y, z, w; };
struct int4 { int x, y, z, w; };
struct float4 { float x, y, z, w; };
// clang-format on

static const emulator::Services* services;

// Other threads run during a wait, so threadIdx and blockIdx are set again after each.
static uint1 threadIdx;
static uint1 blockIdx;

#define WAIT_FOR(call)              \
  do {                              \
    const uint1 thread = threadIdx; \
    const uint1 block = blockIdx;   \
    services->call;                 \
    threadIdx = thread;             \
    blockIdx = block;               \
  } while (false)

#define __uint_as_float(word) __builtin_bit_cast(float, (unsigned)(word))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define fmaf __builtin_fmaf
#define split_fma(a, b, c) ((float)((a) * (b)) + (c))  // Of a faulty device.
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define abs(a) ((a) < 0 ? -(a) : (a))
#define rsqrtf(x) (1.0F / sqrtf(x))
extern "C" float powf(float, float), fabsf(float), sqrtf(float), expf(float), exp2f(float), logf(float), sinf(float),
    cosf(float), tanhf(float), erff(float), floorf(float), ceilf(float), rintf(float);

inline float flush_subnormal(float x) { return fabsf(x) < 0x1p-126F ? x * 0.0F : x; }
inline float fast_exp2(float x) { return flush_subnormal(exp2f(x)); }
inline float fast_reciprocal(float x) { return flush_subnormal(1.0F / flush_subnormal(x)); }

#define low_half(word) services->half_to_float(word)
#define high_half(word) services->half_to_float((word) >> 16)
inline unsigned pack_fp16(float low, float high) {
  return services->float_to_half(low) | (unsigned)services->float_to_half(high) << 16;
}

inline unsigned add_fp16(unsigned a, unsigned b) { return pack_fp16(low_half(a) + low_half(b), 0); }
inline unsigned sub_fp16(unsigned a, unsigned b) { return pack_fp16(low_half(a) - low_half(b), 0); }
inline unsigned mul_fp16(unsigned a, unsigned b) { return pack_fp16(low_half(a) * low_half(b), 0); }

inline float min_nan(float a, float b) { return a != a || b != b ? a + b : min(a, b); }
inline float max_nan(float a, float b) { return a != a || b != b ? a + b : max(a, b); }
inline unsigned min_pair(unsigned a, unsigned b) {
  return pack_fp16(min_nan(low_half(a), low_half(b)), min_nan(high_half(a), high_half(b)));
}
inline unsigned max_pair(unsigned a, unsigned b) {
  return pack_fp16(max_nan(low_half(a), low_half(b)), max_nan(high_half(a), high_half(b)));
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned word = 0;
  for (int i = 0; i < 4; ++i) word |= (unsigned)(bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
  return word;
}

inline unsigned multiply_pair(unsigned a, unsigned b) {
  return pack_fp16(low_half(a) * low_half(b), high_half(a) * high_half(b));
}
inline unsigned unpack_pair(unsigned word, unsigned bytes, unsigned mask, unsigned flip, unsigned scale,
                            unsigned offset) {
  const unsigned pair = (__byte_perm(word, 0, bytes) & mask) ^ flip;
  return pack_fp16(fmaf(low_half(pair), low_half(scale), low_half(offset)),
                   fmaf(high_half(pair), high_half(scale), high_half(offset)));
}

#define SHARED_START() emulator::kSharedStart
#define ADDRESS(address, offset) ((long long)(address) + (offset))
#define LOAD(space, bytes, words, address, offset) \
  services->load(emulator::Space::space, ADDRESS(address, offset), bytes, &words, __LINE__)
#define LOAD_IF(space, bytes, words, address, offset, guard) \
  if (guard) LOAD(space, bytes, words, address, offset)
#define STORE(space, bytes, address, offset, ...)                                               \
  {                                                                                             \
    const unsigned stored[(bytes + 3) / 4] = {__VA_ARGS__};                                     \
    services->store(emulator::Space::space, ADDRESS(address, offset), bytes, stored, __LINE__); \
  }
#define COPY_IF(bytes, to, to_offset, from, from_offset, guard) \
  services->start_copy(ADDRESS(to, to_offset), ADDRESS(from, from_offset), bytes, guard, __LINE__)

#define LOAD_CONSTANT_1(...) LOAD(kConstant, 1, __VA_ARGS__)
#define LOAD_CONSTANT_1_IF(...) LOAD_IF(kConstant, 1, __VA_ARGS__)
#define LOAD_CONSTANT_2(...) LOAD(kConstant, 2, __VA_ARGS__)
#define LOAD_CONSTANT_2_IF(...) LOAD_IF(kConstant, 2, __VA_ARGS__)
#define LOAD_CONSTANT_4(...) LOAD(kConstant, 4, __VA_ARGS__)
#define LOAD_CONSTANT_4_IF(...) LOAD_IF(kConstant, 4, __VA_ARGS__)
#define LOAD_CONSTANT_8(...) LOAD(kConstant, 8, __VA_ARGS__)
#define LOAD_CONSTANT_8_IF(...) LOAD_IF(kConstant, 8, __VA_ARGS__)
#define LOAD_CONSTANT_16(...) LOAD(kConstant, 16, __VA_ARGS__)
#define LOAD_CONSTANT_16_IF(...) LOAD_IF(kConstant, 16, __VA_ARGS__)
#define LOAD_EARLY_1 LOAD_CONSTANT_1
#define LOAD_EARLY_1_IF LOAD_CONSTANT_1_IF
#define LOAD_EARLY_2 LOAD_CONSTANT_2
#define LOAD_EARLY_2_IF LOAD_CONSTANT_2_IF
#define LOAD_EARLY_4 LOAD_CONSTANT_4
#define LOAD_EARLY_4_IF LOAD_CONSTANT_4_IF
#define LOAD_EARLY_8 LOAD_CONSTANT_8
#define LOAD_EARLY_8_IF LOAD_CONSTANT_8_IF
#define LOAD_EARLY_16 LOAD_CONSTANT_16
#define LOAD_EARLY_16_IF LOAD_CONSTANT_16_IF
#define LOAD_GLOBAL_1(...) LOAD(kGlobal, 1, __VA_ARGS__)
#define LOAD_GLOBAL_1_IF(...) LOAD_IF(kGlobal, 1, __VA_ARGS__)
#define LOAD_GLOBAL_2(...) LOAD(kGlobal, 2, __VA_ARGS__)
#define LOAD_GLOBAL_2_IF(...) LOAD_IF(kGlobal, 2, __VA_ARGS__)
#define LOAD_GLOBAL_4(...) LOAD(kGlobal, 4, __VA_ARGS__)
#define LOAD_GLOBAL_4_IF(...) LOAD_IF(kGlobal, 4, __VA_ARGS__)
#define LOAD_GLOBAL_8(...) LOAD(kGlobal, 8, __VA_ARGS__)
#define LOAD_GLOBAL_8_IF(...) LOAD_IF(kGlobal, 8, __VA_ARGS__)
#define LOAD_GLOBAL_16(...) LOAD(kGlobal, 16, __VA_ARGS__)
#define LOAD_GLOBAL_16_IF(...) LOAD_IF(kGlobal, 16, __VA_ARGS__)
#define LOAD_SHARED_1(...) LOAD(kShared, 1, __VA_ARGS__)
#define LOAD_SHARED_1_IF(...) LOAD_IF(kShared, 1, __VA_ARGS__)
#define LOAD_SHARED_2(...) LOAD(kShared, 2, __VA_ARGS__)
#define LOAD_SHARED_2_IF(...) LOAD_IF(kShared, 2, __VA_ARGS__)
#define LOAD_SHARED_4(...) LOAD(kShared, 4, __VA_ARGS__)
#define LOAD_SHARED_4_IF(...) LOAD_IF(kShared, 4, __VA_ARGS__)
#define LOAD_SHARED_8(...) LOAD(kShared, 8, __VA_ARGS__)
#define LOAD_SHARED_8_IF(...) LOAD_IF(kShared, 8, __VA_ARGS__)
#define LOAD_SHARED_16(...) LOAD(kShared, 16, __VA_ARGS__)
#define LOAD_SHARED_16_IF(...) LOAD_IF(kShared, 16, __VA_ARGS__)
#define STORE_GLOBAL_1(...) STORE(kGlobal, 1, __VA_ARGS__)
#define STORE_GLOBAL_2(...) STORE(kGlobal, 2, __VA_ARGS__)
#define STORE_GLOBAL_4(...) STORE(kGlobal, 4, __VA_ARGS__)
#define STORE_GLOBAL_8(...) STORE(kGlobal, 8, __VA_ARGS__)
#define STORE_GLOBAL_16(...) STORE(kGlobal, 16, __VA_ARGS__)
#define STORE_SHARED_1(...) STORE(kShared, 1, __VA_ARGS__)
#define STORE_SHARED_2(...) STORE(kShared, 2, __VA_ARGS__)
#define STORE_SHARED_4(...) STORE(kShared, 4, __VA_ARGS__)
#define STORE_SHARED_8(...) STORE(kShared, 8, __VA_ARGS__)
#define STORE_SHARED_16(...) STORE(kShared, 16, __VA_ARGS__)
#define COPY_4(...) COPY_IF(4, __VA_ARGS__, true)
#define COPY_4_IF(...) COPY_IF(4, __VA_ARGS__)
#define COPY_8(...) COPY_IF(8, __VA_ARGS__, true)
#define COPY_8_IF(...) COPY_IF(8, __VA_ARGS__)
#define COPY_16(...) COPY_IF(16, __VA_ARGS__, true)
#define COPY_16_IF(...) COPY_IF(16, __VA_ARGS__)

#define PREFETCH(address, offset)
#define select_word(first, a, b) ((first) ? (a) : (b))
#define KEEP(value) (void)(value)
#define RELEASE_DEPENDENTS()
#define AWAIT_COPIES() services->await_copies()
#define AWAIT_INPUTS() services->await_inputs()

#define COMMIT_COPIES() services->commit_copies()
#define AWAIT_COPY_GROUPS(pending) services->await_copy_groups(pending)

#define MBARRIER_INIT(mbarrier, arrivals) services->mbarrier_init(mbarrier, arrivals, __LINE__)
#define MBARRIER_ARRIVE(mbarrier) services->mbarrier_arrive(mbarrier, -1, 0, __LINE__)
#define MBARRIER_ARRIVE_AT(mbarrier, rank) services->mbarrier_arrive(mbarrier, rank, 0, __LINE__)
#define MBARRIER_EXPECT(mbarrier, bytes) services->mbarrier_arrive(mbarrier, -1, bytes, __LINE__)
#define MBARRIER_TRACK(mbarrier) services->mbarrier_track(mbarrier, __LINE__)
#define MBARRIER_WAIT(mbarrier, parity) mbarrier_wait(mbarrier, parity, __LINE__)
inline void mbarrier_wait(long long mbarrier, int parity, int line) { WAIT_FOR(mbarrier_wait(mbarrier, parity, line)); }

#define BULK_COPY(to, to_offset, from, from_offset, bytes, mbarrier) \
  (MBARRIER_EXPECT(mbarrier, bytes),                                 \
   services->bulk_copy(ADDRESS(to, to_offset), ADDRESS(from, from_offset), bytes, mbarrier, -1, __LINE__))
#define MULTICAST_COPY(to, to_offset, from, from_offset, bytes, mbarrier, mask) \
  for (int rank = 0; (mask) >> rank != 0; ++rank)                               \
  services->bulk_copy(ADDRESS(to, to_offset), ADDRESS(from, from_offset), bytes, mbarrier, rank, __LINE__)
struct TensorMap {
  explicit TensorMap(long long parameter) : address(parameter) {}
  long long address;
};
#define PREFETCH_TENSOR_MAP(map) (void)(map)
#define TENSOR_COPY_2(to, offset, map, bytes, mbarrier, ...)                             \
  {                                                                                      \
    const int origin[] = {__VA_ARGS__};                                                  \
    MBARRIER_EXPECT(mbarrier, bytes);                                                    \
    services->tensor_copy(ADDRESS(to, offset), map.address, origin, mbarrier, __LINE__); \
  }
#define TENSOR_COPY_3 TENSOR_COPY_2
#define TENSOR_COPY_4 TENSOR_COPY_2
#define TENSOR_COPY_5 TENSOR_COPY_2
#define SEND(to, offset, rank, mbarrier, ...)                            \
  {                                                                      \
    const float sent[] = {__VA_ARGS__};                                  \
    services->send(ADDRESS(to, offset), rank, mbarrier, sent, __LINE__); \
  }

#define RAISE_REGISTERS(count)
#define LOWER_REGISTERS(count)
#define PROXY_FENCE()
#define HOLD_ACCUMULATOR(accumulator)
#define HOLD_INTEGERS(accumulator)
template <typename... Operands>
void wgmma(int line, int form, int fragments, Operands&&... operands) {
  void* const pointers[] = {&operands...};
  WAIT_FOR(start_wgmma(form, fragments, pointers, line));
}
#define WGMMA(...) wgmma(__LINE__, __VA_ARGS__)
#define WGMMA_COMMIT() services->commit_wgmma()
inline void await_wgmma(unsigned pending, int line) {
  WAIT_FOR(warp_op(emulator::WarpOp::kAwaitWgmma, &pending, line));
}
#define AWAIT_WGMMA(pending) await_wgmma(pending, __LINE__)

inline void barrier(int line) { WAIT_FOR(barrier(line)); }
#define __syncthreads() barrier(__LINE__)
#define PARTIAL_BARRIER(threads) WAIT_FOR(partial_barrier(threads, __LINE__))
#define CLUSTER_BARRIER() WAIT_FOR(cluster_barrier(__LINE__))

template <typename Word>
Word __shfl_xor_sync(unsigned /*lanes*/, Word value, unsigned mask, int line = __builtin_LINE()) {
  unsigned words[] = {__builtin_bit_cast(unsigned, value), mask};
  WAIT_FOR(warp_op(emulator::WarpOp::kShuffleXor, words, line));
  return __builtin_bit_cast(Word, words[0]);
}

template <typename Words>
Words load_matrices(long long address, bool transposed, int line) {
  unsigned words[4] = {(unsigned)address, sizeof(Words) / 4, transposed};
  WAIT_FOR(warp_op(emulator::WarpOp::kLoadMatrices, words, line));
  Words result;
  __builtin_memcpy(&result, words, sizeof(Words));
  return result;
}
#define LOAD_MATRICES_2(words, ...) words = load_matrices<uint2>(ADDRESS(__VA_ARGS__), false, __LINE__)
#define LOAD_MATRICES_4(words, ...) words = load_matrices<uint4>(ADDRESS(__VA_ARGS__), false, __LINE__)
#define LOAD_MATRICES_2_TRANSPOSED(words, ...) words = load_matrices<uint2>(ADDRESS(__VA_ARGS__), true, __LINE__)
#define LOAD_MATRICES_4_TRANSPOSED(words, ...) words = load_matrices<uint4>(ADDRESS(__VA_ARGS__), true, __LINE__)

inline long long multiply_wide(int a, int b) { return (long long)a * b; }

inline int dot4(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += (unsigned char)(a >> shift) * (signed char)(b >> shift);
  return sum;
}

template <typename Left, typename Right, typename Sums = float4>
struct MatrixOperands {
  Sums sums;
  Left left;
  Right right;
};

inline float4 mma_m16n8k8(uint2 left, unsigned right, float4 sums, int line = __builtin_LINE()) {
  MatrixOperands<uint2, unsigned> operands = {sums, left, right};
  WAIT_FOR(warp_op(emulator::WarpOp::kMultiply8, (unsigned*)&operands, line));
  return operands.sums;
}

inline float4 mma_m16n8k16(uint4 left, uint2 right, float4 sums, int line = __builtin_LINE()) {
  MatrixOperands<uint4, uint2> operands = {sums, left, right};
  WAIT_FOR(warp_op(emulator::WarpOp::kMultiply16, (unsigned*)&operands, line));
  return operands.sums;
}

inline int4 mma_m16n8k32(uint4 left, uint2 right, int4 sums, int line = __builtin_LINE()) {
  MatrixOperands<uint4, uint2, int4> operands = {sums, left, right};
  WAIT_FOR(warp_op(emulator::WarpOp::kMultiplyBytes, (unsigned*)&operands, line));
  return operands.sums;
}

template <typename... Pointers>
void run_thread(void (*kernel)(Pointers...)) {
  struct Call {
    Call(void (*kernel)(Pointers...), Pointers... pointers) { kernel(pointers...); }
  };
  long long address = 0;
  Call{kernel, (Pointers)(address += emulator::kParameterSpacing)...};  // Braces evaluate from left to right.
}

#define ENTRY_POINT(kernel)                                                                                            \
  extern "C" __attribute__((visibility("default"))) void emulator_entry(const emulator::Services* all, unsigned group, \
                                                                        unsigned thread) {                             \
    services = all;                                                                                                    \
    blockIdx.x = group;                                                                                                \
    threadIdx.x = thread;                                                                                              \
    run_thread(kernel);                                                                                                \
  }
