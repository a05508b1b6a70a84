#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The inline PTX that CUDA kernels call. The emulator has a host twin of each helper (tests/emulator/cuda_prelude.h).
//
// Memory accesses are macros, because only a macro can hand PTX an immediate offset without costing NVRTC a template
// instance for each. They are volatile, so they reach ptxas in the kernel's own order, and no read of an activation
// rises above the wait for inputs. Between waits, ptxas still schedules them freely.
namespace litefuse::print::ptx {

struct Helper {
  std::string name;
  std::string definition;
};

// One volatile asm statement.
Helper macro(const std::string& name, std::string_view parameters, std::string_view code, std::string_view outputs,
             std::string_view inputs);

// Shared addresses have 32 bits; the others are pointers.
enum class Space : uint8_t {
  kShared,
  kGlobal,
  kConstant,  // Global memory that no kernel writes, read through the non-coherent path.
  // The same memory, read ahead of a wait. ptxas would sink a non-coherent load past the wait, down to its first use.
  kEarlyConstant,
};

// Data is held in 32-bit words: a uint1, uint2 or uint4. Offsets are constants, in bytes.
Helper load(Space space, int64_t bytes, bool guarded);  // (words, address, offset[, guard]); a false guard keeps words.
Helper store(Space space, int64_t bytes);               // (address, offset, each word)
// (shared address, offset, global address, offset[, guard]); a false guard gives zeros.
Helper async_copy(int64_t bytes, bool guarded);
Helper commit_copies();
Helper await_copy_groups();                            // (pending groups)
Helper load_matrices(int64_t count, bool transposed);  // (words, shared address, offset)
Helper prefetch();                                     // (address, offset)
Helper select_word();                                  // (condition, a, b)
Helper keep();                                         // (value)

Helper half_to_float(bool high);                       // (word)
Helper pack_fp16(int architecture);                    // (low, high)
Helper half_arithmetic(std::string_view instruction);  // (a, b), each a half in the low bits of a word.
Helper float_limit(std::string_view instruction);      // (a, b): "min" or "max" that keeps NaN, from sm_80 on.
Helper half_pair_limit(std::string_view instruction);  // Likewise, of both fp16 values in a word.
Helper unpack_pair();                                  // (word, the fields of PairConstants)
Helper multiply_pair();                                // (a, b), each a word of two fp16 values.
Helper matrix_multiply_add(int k);  // (left, right, accumulator), for fp16 or, with a `k` of 32, for bytes.
Helper dot4();                      // (unsigned bytes, signed bytes, sum)
Helper multiply_wide();             // Two ints, with a 64-bit product.

}  // namespace litefuse::print::ptx
