#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tensor/element_type.h"
#include "tensor/storage.h"

// A finished kernel: structured code in single-assignment form, which a printer walks once from top to bottom.
// Arithmetic is scalar. With Target::half_arithmetic, kCast makes float16 values, on which kAdd, kSub and kMul
// work, and from which kCast leads back. Vectors exist only as the result of
// a load.
namespace litefuse::ir {

enum class Fragment : uint8_t { kNone, kLeft, kRight, kAccumulator };

struct Type {
  ElementType element = ElementType::kF32;
  uint8_t lanes = 1;
  Fragment fragment = Fragment::kNone;  // One subgroup's share of a matrix of the target's MmaShape.

  bool operator==(const Type&) const = default;
};

// What an element of memory becomes in a register: half widens to float, and small integers to int32.
constexpr ElementType register_type(ElementType stored) {
  if (is_float(stored)) return ElementType::kF32;
  return stored == ElementType::kBool || stored == ElementType::kI64 ? stored : ElementType::kI32;
}

// A pointer or an image that the launch passes. A pointer is aligned to 16 bytes, and its memory is padded to a
// multiple of 16.
struct Parameter {
  bool written = false;
  bool constant = false;        // Never written by any kernel, so it may be read before kAwaitInputs.
  bool constant_space = false;  // A constant that fits Target::constant_space_bytes, and should be read from there.
  // An image is only read or only written. It has one Array, whose element is that of its texels.
  Storage storage = Storage::kBuffer;

  bool operator==(const Parameter&) const = default;
};

constexpr int kSharedMemory = -1;

// A typed window into a parameter or into the group's shared memory. Arrays may overlap.
struct Array {
  int parameter = kSharedMemory;
  int64_t byte_offset = 0;  // A multiple of 16.
  ElementType element = ElementType::kF32;

  bool operator==(const Array&) const = default;
};

// Operands are listed in brackets. Indices are int32 and count elements of the array.
enum class Op : uint8_t {
  kConstant,  // `real` for floats, else `integer`.
  kThreadId,  // Groups and the grid have one axis.
  kWorkgroupId,

  kAdd,  // Integers wrap. Floats round at each op: only kFma is contracted, so equal expressions have equal bits.
  kSub,
  kMul,
  kDiv,  // Integers truncate.
  kMin,  // For floats, a NaN operand gives NaN.
  kMax,
  kNeg,
  kAbs,
  kXor,
  kShiftLeft,   // By less than the width, and not less than zero. Both operands have one type.
  kShiftRight,  // Likewise; it keeps the sign.
  kIndexDiv,    // [a, b] with a >= 0 and b > 0, so unsigned instructions serve.
  kIndexMod,
  kFma,   // [a, b, c]: a * b + c.
  kDot4,  // [a, b, c] of int32: c plus the products of a's unsigned bytes and b's signed ones. Needs Target::int8_dot.
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kTanh,  // Finite for every input but NaN.
  kErf,
  kPow,  // As C's, also for negative bases.
  kFloor,
  kCeil,
  kRound,           // Ties to even.
  kFastExp2,        // Within 3 ulp; subnormal results may be zero.
  kFastReciprocal,  // Likewise; that of infinity is zero.
  kLess,
  kLessEqual,
  kEqual,
  kAnd,  // Of bools, or of the bits of int32.
  kOr,
  kNot,
  kSelect,   // [condition, if true, if false]
  kCast,     // To `type`. Floats truncate to integers.
  kBitcast,  // Between float32 and int32.

  // [index] or [index, guard]: `type.lanes` elements (1, 2, 4, 8 or 16, in at most 16 bytes) of `array`, aligned to
  // their size. A false guard gives zeros and touches no memory. Only kExtract and kMatrixFromLoad read the result.
  kLoad,
  kExtract,  // [load]: lane `integer`, as its register_type.
  kStore,    // [index, values...]: counts and alignment as for kLoad. Floats round to the nearest fp16.
  // [index, source index] or [index, source index, guard]: `integer` elements, 4, 8 or 16 bytes in all, from the
  // global array `source` to the shared `array`, or zeros if the guard is false. They arrive by kAwaitCopies.
  kCopy,
  kAwaitCopies,  // This thread's copies have arrived. Other threads see them after a barrier.
  kPrefetch,     // [index]: a hint to bring that line of `array` into the device's last-level cache.
  kKeep,         // [int32 values...]: a hint to compute them here, although they are needed only later.

  kCommitCopies,     // With Target::async_copies: closes a group of kCopy.
  kAwaitCopyGroups,  // All but the last `integer` groups have arrived.

  // These need Target::bulk_copies. An mbarrier is eight bytes of shared memory, named by their offset. A phase of it
  // ends when all its arrivals have been made, and all bytes that they announced have come.
  kMbarrierInit,    // [mbarrier]: by one thread, before a barrier. Each phase takes `integer` arrivals.
  kMbarrierArrive,  // [mbarrier], or [mbarrier, rank] for that of another workgroup of the cluster.
  kMbarrierExpect,  // [mbarrier]: arrives, and announces `integer` bytes.
  kMbarrierTrack,   // [mbarrier]: the phase also waits for this thread's kCopy so far.
  kMbarrierWait,    // [mbarrier, phase % 2]: that phase has ended.
  // [index, source index, mbarrier]: as kCopy of a constant, but any multiple of 16 bytes. It announces them itself,
  // unless `flag` multicasts them to the same index and mbarrier in each workgroup of the cluster.
  kBulkCopy,
  // [index, mbarrier, coordinates...]: TMA. A box of the tensor map `integer` becomes a swizzled tile of the shared
  // `array`, with zeros beyond the tensor. It announces its bytes.
  kTensorCopy,

  // [coordinates], as many as the image_rank: the four lanes of a texel, as float32, for kExtract. They may lie outside
  // the image only along an axis that the target lists as zero_outside.
  kReadImage,
  kWriteImage,  // [coordinates, four float32 values], inside the image.

  kVariable,  // [initial value]: the result names a variable, for kRead and kAssign.
  kRead,      // [variable]
  kAssign,    // [variable, value]
  kIf,        // [condition], then `body`.
  kLoop,      // `body` runs with the result counting from 0 to `integer` - 1. `flag` asks for unrolling.
  kExit,      // Ends the thread. Whole warpgroups take it.
  kBarrier,   // For the workgroup and its shared memory; or, unless that is 0, for its first `integer` threads.

  kSubgroupBarrier,  // As kBarrier, among the threads of one subgroup.
  // [value]: that of the lane whose number differs by `integer`. The whole subgroup takes part. `flag` promises that
  // all lanes have one value.
  kShuffleXor,

  kReleaseDependents,  // With Target::dependent_launch: later kernels may start.
  kAwaitInputs,        // With Target::dependent_launch: earlier kernels have ended and their writes are visible.

  // The whole subgroup takes part in a matrix operation. With Target::int8_mma, an int32 accumulator takes operands of
  // int32 words, whose bytes multiply as in kDot4.
  kMatrixZero,  // An accumulator.
  kMma,         // [left, right, accumulator]
  // [index]: the left (m by k) or right (k by n) fragment whose first element is there, in an `array` of fp16 that
  // is shared or constant. Rows lie `integer` elements apart, or columns if `flag`. The index is the same for the
  // whole subgroup, and both it and the stride are multiples of 16 bytes. Not with MmaShape::known_lanes.
  kMatrixLoad,
  kMatrixStore,  // [index, accumulator]: likewise, by rows, to a shared float32 `array`.
  // The next four need MmaShape::known_lanes.
  // [index]: PTX's ldmatrix on the shared `array`, x4 for a left fragment and x2 for a right one. Each lane names a
  // row of eight fp16 values. `flag` transposes.
  kMatrixLoadRows,
  kMatrixFromLoad,  // [load of fp16]: a right fragment made of the four lanes from `integer` on.
  kMatrixElement,   // [accumulator]: this lane's element `integer`, from 0 to 3.
  kMakeFragment,    // [floats...]: this lane's share of an accumulator, or of a left fragment of fp16 or of TF32.

  // The rest need Target::wgmma, and whole warpgroups take part.
  kProxyFence,  // wgmma may read what threads have written to shared memory before.
  // [right, left, variables...]: starts to add the product of two tiles of the shared `array` to the accumulators.
  // `integer` is a WgmmaForm of ir/wgmma.h, which may put fragments in place of the left tile. Each subgroup holds 16
  // of the rows, and each variable 8 of the columns.
  kWgmma,
  kWgmmaCommit,     // Closes a group of kWgmma.
  kAwaitWgmma,      // [variables...]: all but the last `integer` groups have ended. Only then may these be touched.
  kSetRegisters,    // To `integer` for each thread. With `flag` that is more than before, and it waits for them.
  kClusterBarrier,  // For all threads of the cluster that have not ended, and the mbarriers that they initialized.
  // [index, rank, mbarrier, four floats]: to the shared `array` and the mbarrier of that workgroup of the cluster.
  kSend,

  // Only the passes of ir/legalize make the rest, for a language that gives each buffer one type. The `array` is then
  // the whole parameter or shared memory, seen as units of `integer` int32 words.
  kLoadWords,   // [unit, first word in it]: `type.lanes` words, for kExtract.
  kStoreWords,  // [unit, first word in it, words...]
  kStoreBits,   // [unit, word in it, mask, bits]: atomically, as other threads may be storing the rest of the word.
  kPackFp16,    // [low, high]: an int32 that holds both floats as fp16.
  kUnpackFp16,  // [int32]: its low fp16 value as a float, or its high one if `integer` is 1.
  kOpaque,      // [value]: the same, but the driver's compiler cannot see how it came about.
  kBroadcast,   // [bool]: that of thread 0, which the compiler knows to be uniform. It is also a barrier.
};

struct Instruction {
  Op op = Op::kConstant;
  Type type;
  int result = -1;            // Results count from 0, and are visible in the rest of their block.
  std::vector<int> operands;  // Earlier results.
  int array = -1;
  int source = -1;
  int64_t integer = 0;
  float real = 0;
  bool flag = false;
  std::vector<Instruction> body;

  bool operator==(const Instruction&) const = default;
};

// A strided tensor within a parameter, for TMA. Axes are listed innermost first, and the first is dense.
struct TensorMap {
  int parameter = 0;
  int64_t byte_offset = 0;  // A multiple of 16.
  ElementType element = ElementType::kF16;
  std::vector<int64_t> extents;       // Two to five.
  std::vector<int64_t> byte_strides;  // Of all axes but the first; multiples of 16.
  int64_t box_rows = 1;               // A box is 128 bytes along the first axis, and these along the second.

  bool operator==(const TensorMap&) const = default;
};

struct Kernel {
  std::string name;  // An identifier that names the algorithm. It holds no text from a model.
  int threads = 1;   // In a group.
  int64_t workgroups = 1;
  int64_t shared_bytes = 0;
  std::vector<Parameter> parameters;
  std::vector<Array> arrays;
  std::vector<Instruction> body;
  int result_count = 0;
  int cluster = 1;  // So many neighbouring workgroups run at once, and can send to each other.
  // If not 0, it may use as many registers as leave a compute unit room for so many workgroups.
  int resident_workgroups = 0;
  std::vector<TensorMap> tensor_maps;

  bool operator==(const Kernel&) const = default;
};

}  // namespace litefuse::ir
