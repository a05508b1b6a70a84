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
  kShuffleXor,    // value, lane mask -> value
  kLoadMatrices,  // row address, count, transposed -> count words
  kMultiply8,     // 4 sums, 2 of the left matrix, 1 of the right -> 4 sums
  kMultiply16,    // 4 sums, 4 of the left matrix, 2 of the right -> 4 sums
  kMultiplyRows,  // 2 sums, 2 floats of the left matrix, 2 of the right -> 2 sums; all 8x8, and dealt out in pairs
  kAgree,         // 4 words, which must be the same in every lane -> the lane's number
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
  void (*mbarrier_init)(long long signal, int copies, int line);
  void (*bulk_copy)(long long to, long long from, int bytes, long long signal, int line);
  void (*mbarrier_wait)(long long signal, int parity, int line);
  void (*expect)(long long signal, int bytes, int line);
  void (*send)(long long to, int member, long long signal, const float* four, int line);
  // Each of `sums` is four floats.
  void (*start_wgmma)(long long left, long long right, void* const* sums, int fragments, int line);
  void (*await_wgmma)(int pending);
  void (*barrier)(int line);
  void (*warp_op)(WarpOp op, unsigned* words, int line);
  long long (*texel_address)(int parameter, unsigned x, unsigned y, unsigned z, int line);
  float (*half_to_float)(unsigned short half);
  unsigned short (*float_to_half)(float value);
};

using EntryPoint = void (*)(const Services* services, unsigned group, unsigned thread);

}  // namespace litefuse::emulator
