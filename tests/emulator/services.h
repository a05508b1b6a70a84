#pragma once

// What a compiled kernel asks of the emulator. Both sides compile this text, so it includes nothing.
namespace litefuse::emulator {

enum class Space : unsigned char { kShared, kGlobal, kConstant };

// A kernel never sees a host address. Parameter i points at (i + 1) * kParameterSpacing, so every access can be
// checked against the bounds of the very binding that it was derived from.
constexpr long long kParameterSpacing = 1LL << 40;
constexpr int kSharedStart = 1024;

// What the 32 lanes of a warp do together, with each lane's words before and after.
enum class WarpOp : unsigned char {
  kShuffleXor,     // value, lane mask -> value
  kLoadMatrices,   // row address, count, transposed -> count words
  kMultiply8,      // 4 sums, 2 of the left matrix, 1 of the right -> 4 sums
  kMultiply16,     // 4 sums, 4 of the left matrix, 2 of the right -> 4 sums
  kMultiplyBytes,  // As kMultiply16, of uint8 by int8 into int32
  kMultiplyRows,   // 2 sums, 2 floats of the left matrix, 2 of the right -> 2 sums; all 8x8, and dealt out in pairs
  kStartWgmma,     // nothing: the services hold the operands
  kAwaitWgmma,     // pending groups
  kAgree,          // 4 words, which must be the same in every lane -> the lane's number
};

// `line` is that of the kernel's text.
struct Services {
  void (*load)(Space space, long long address, int bytes, void* to, int line);
  void (*store)(Space space, long long address, int bytes, const void* from, int line);
  void (*start_copy)(long long to, long long from, int bytes, bool guard, int line);
  void (*await_copies)();
  void (*await_inputs)();
  void (*commit_copies)();
  void (*await_copy_groups)(int pending);
  void (*mbarrier_init)(long long mbarrier, int arrivals, int line);
  // `rank` is -1 for the thread's own workgroup.
  void (*mbarrier_arrive)(long long mbarrier, int rank, int expected_bytes, int line);
  void (*mbarrier_track)(long long mbarrier, int line);
  void (*mbarrier_wait)(long long mbarrier, int parity, int line);
  void (*bulk_copy)(long long to, long long from, int bytes, long long mbarrier, int rank, int line);
  void (*tensor_copy)(long long to, long long map, const int* origin, long long mbarrier, int line);
  void (*send)(long long to, int rank, long long mbarrier, const float* four, int line);
  // `operands` point at the right address, at the left address or fragments, and at accumulators of four floats.
  void (*start_wgmma)(int form, int fragments, void* const* operands, int line);
  void (*commit_wgmma)();
  void (*barrier)(int line);
  void (*partial_barrier)(int threads, int line);
  void (*cluster_barrier)(int line);
  void (*warp_op)(WarpOp op, unsigned* words, int line);
  long long (*texel_address)(int parameter, unsigned x, unsigned y, unsigned z, int line);
  float (*half_to_float)(unsigned short half);
  unsigned short (*float_to_half)(float value);
};

using EntryPoint = void (*)(const Services* services, unsigned group, unsigned thread);

}  // namespace litefuse::emulator
