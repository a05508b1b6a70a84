#pragma once

// Follows services.h, as <metal_stdlib>: the part of the Metal Shading Language that the printer uses. Anything else
// fails to compile, and so do implicit conversions of halves and casts between address spaces.

namespace emulator = litefuse::emulator;

#define kernel
#define device __attribute__((address_space(1)))
#define constant const __attribute__((address_space(2)))
#define threadgroup volatile  // It must be one token, as it also names an attribute.

namespace litefuse::emulator {

static const Services* services;

// clang-format off
template <typename T> struct Plain { using Type = T; static constexpr bool kWritable = true; };
template <typename T> struct Plain<const T> { using Type = T; static constexpr bool kWritable = false; };

template <typename Pointer> struct Pointee;
template <typename T> struct Pointee<device T*> : Plain<T> { static constexpr Space kSpace = Space::kGlobal; };
template <typename T> struct Pointee<constant T*> : Plain<const T> { static constexpr Space kSpace = Space::kConstant; };
template <typename T> struct Pointee<threadgroup T*> : Plain<T> { static constexpr Space kSpace = Space::kShared; };
// clang-format on

// A pointer whose accesses the machine checks.
template <typename Pointer>
struct Checked {
  using Value = typename Pointee<Pointer>::Type;

  operator Pointer() const { return (Pointer)address; }

  auto operator*() const {
    if constexpr (Pointee<Pointer>::kWritable) {
      return *this;
    } else {
      Value values[4];  // A load writes four bytes at least.
      services->load(Pointee<Pointer>::kSpace, address, sizeof(Value), values, line);
      return values[0];
    }
  }

  void operator=(Value value) const { services->store(Pointee<Pointer>::kSpace, address, sizeof(Value), &value, line); }

  long long address;
  int line;
};

template <typename To, typename From>
Checked<To> checked_cast(From pointer, int line = __builtin_LINE()) {
  static_assert(Pointee<To>::kSpace == Pointee<From>::kSpace, "a cast changes the address space");
  static_assert(Pointee<From>::kWritable || !Pointee<To>::kWritable, "a cast drops const");
  return {(long long)pointer, line};
}

// An argument of the kernel.
struct Address {
  template <typename T>
  operator T*() const {
    return (T*)value;
  }

  long long value;
};

}  // namespace litefuse::emulator

#define reinterpret_cast emulator::checked_cast

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;

struct half {
  half() = default;
  explicit half(float value) : bits(emulator::services->float_to_half(value)) {}
  explicit operator float() const { return emulator::services->half_to_float(bits); }

  ushort bits;
};

// Of a faulty device: the next half toward zero.
struct Truncated {
  explicit Truncated(float exact) : value(exact) {
    if (__builtin_fabsf((float)value) > __builtin_fabsf(exact)) --value.bits;
  }
  explicit operator float() const { return (float)value; }

  half value;
};

inline half operator+(half a, half b) { return half((float)a + (float)b); }
inline half operator-(half a, half b) { return half((float)a - (float)b); }
inline half operator*(half a, half b) { return half((float)a * (float)b); }

template <typename T, int N>
struct Vector {
  Vector() = default;
  explicit Vector(int all) {
    for (T& lane : lanes) lane = T(all);
  }
  template <typename... Rest>
  Vector(T first, T second, Rest... rest) : lanes{first, second, rest...} {
    static_assert(2 + sizeof...(Rest) == N && (__is_same(Rest, T) && ...), "a vector needs a value for each lane");
  }
  T operator[](int lane) const { return lanes[lane]; }

  T lanes[N];
};

#define VECTORS(T)           \
  using T##2 = Vector<T, 2>; \
  using T##3 = Vector<T, 3>; \
  using T##4 = Vector<T, 4>;
// clang-format off
VECTORS(float) VECTORS(half) VECTORS(long) VECTORS(ulong) VECTORS(int) VECTORS(uint) VECTORS(short) VECTORS(ushort)
VECTORS(char) VECTORS(uchar)

template <typename To, typename From> To as_type(From value) { return __builtin_bit_cast(To, value); }

namespace metal {

template <typename T> T min(T a, T b) { return b < a ? b : a; }
template <typename T> T max(T a, T b) { return a < b ? b : a; }
template <typename T> T abs(T a) { return a < 0 ? -a : a; }
// clang-format on
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float fmin(float a, float b) { return __builtin_fminf(a, b); }
inline float fmax(float a, float b) { return __builtin_fmaxf(a, b); }
inline float copysign(float a, float b) { return __builtin_copysignf(a, b); }
inline float fabs(float x) { return __builtin_fabsf(x); }
inline float floor(float x) { return __builtin_floorf(x); }
inline float ceil(float x) { return __builtin_ceilf(x); }
inline float rint(float x) { return __builtin_rintf(x); }
inline float exp2(float x) { return __builtin_exp2f(x); }
inline bool isinf(float x) { return __builtin_isinf(x); }

namespace precise {

inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline float rsqrt(float x) { return 1.0F / __builtin_sqrtf(x); }
inline float exp(float x) { return __builtin_expf(x); }
inline float log(float x) { return __builtin_logf(x); }
inline float sin(float x) { return __builtin_sinf(x); }
inline float cos(float x) { return __builtin_cosf(x); }
// These two fail where Metal's have been seen to.
inline float tanh(float x) { return fabs(x) > 44.0F ? __builtin_nanf("") : __builtin_tanhf(x); }
inline float pow(float x, float y) { return x < 0.0F ? __builtin_nanf("") : __builtin_powf(x, y); }

}  // namespace precise

enum class mem_flags { mem_threadgroup };
inline void threadgroup_barrier(mem_flags, int line = __builtin_LINE()) { emulator::services->barrier(line); }
inline void simdgroup_barrier(mem_flags, int line = __builtin_LINE()) {
  uint words[4] = {};
  emulator::services->warp_op(emulator::WarpOp::kAgree, words, line);
}

template <typename Word>
Word simd_shuffle_xor(Word value, ushort mask, int line = __builtin_LINE()) {
  uint words[] = {as_type<uint>(value), mask};
  emulator::services->warp_op(emulator::WarpOp::kShuffleXor, words, line);
  return as_type<Word>(words[0]);
}

enum class access { read, write };

template <typename T, access kAccess>
struct Texels {
  Vector<T, 4> get(uint x, uint y, uint z, int line) const {
    static_assert(kAccess == access::read, "the texture cannot be read");
    return *emulator::Checked<const device Vector<T, 4>*>{emulator::services->texel_address(parameter, x, y, z, line),
                                                          line};
  }
  void set(Vector<T, 4> texel, uint x, uint y, uint z, int line) const {
    static_assert(kAccess == access::write, "the texture cannot be written");
    *emulator::Checked<device Vector<T, 4>*>{emulator::services->texel_address(parameter, x, y, z, line), line} = texel;
  }

  int parameter;
};

#define TEXTURE(name, x, y, z, ...)                                                                                  \
  template <typename T, access kAccess>                                                                              \
  struct name : Texels<T, kAccess> {                                                                                 \
    Vector<T, 4> read(__VA_ARGS__, Line line = {__builtin_LINE()}) const { return this->get(x, y, z, line.number); } \
    void write(Vector<T, 4> texel, __VA_ARGS__, Line line = {__builtin_LINE()}) const {                              \
      this->set(texel, x, y, z, line.number);                                                                        \
    }                                                                                                                \
  }

// No coordinate converts to it.
struct Line {
  int number;
};

TEXTURE(texture_buffer, at, 0, 0, uint at);
TEXTURE(texture2d, at[0], at[1], 0, uint2 at);
TEXTURE(texture2d_array, at[0], at[1], layer, uint2 at, uint layer);
TEXTURE(texture3d, at[0], at[1], at[2], uint3 at);

// Lane i holds elements 2 * i and the next, which no kernel can tell.
template <typename T>
struct Matrix {
  float pair[2];
};
using simdgroup_half8x8 = Matrix<half>;
using simdgroup_float8x8 = Matrix<float>;

template <typename T, int kColumns, int kRows>
Matrix<T> make_filled_simdgroup_matrix(T value) {
  static_assert(kColumns == 8 && kRows == 8, "matrices are 8x8");
  return {{(float)value, (float)value}};
}

// Meets the other lanes, and gives this one's number.
inline uint agree_on(long long address, ulong stride, bool transposed, int line) {
  uint words[] = {(uint)address, (uint)(address >> 32), (uint)stride, transposed};
  emulator::services->warp_op(emulator::WarpOp::kAgree, words, line);
  return words[0];
}

template <typename T, typename Element>
void simdgroup_load(Matrix<T>& matrix, Element* first, ulong stride, ulong2 origin, bool transposed,
                    int line = __builtin_LINE()) {
  using Source = emulator::Pointee<Element*>;
  static_assert(__is_same(typename Source::Type, T) && Source::kSpace != emulator::Space::kConstant);
  const uint lane = agree_on((long long)first, stride, transposed, line);
  for (uint i = 0; i < 2; ++i) {
    const ulong row = lane / 4, column = lane % 4 * 2 + i;
    const ulong offset = (origin[1] + (transposed ? column : row)) * stride + origin[0] + (transposed ? row : column);
    matrix.pair[i] = (float)*reinterpret_cast<const Element*>(first + offset, line);
  }
}

template <typename T, typename Element>
void simdgroup_store(Matrix<T>& matrix, Element* first, ulong stride, int line = __builtin_LINE()) {
  static_assert(__is_same(typename emulator::Pointee<Element*>::Type, T));
  const uint lane = agree_on((long long)first, stride, false, line);
  for (uint i = 0; i < 2; ++i)
    *reinterpret_cast<Element*>(first + lane / 4 * stride + lane % 4 * 2 + i, line) = T(matrix.pair[i]);
}

inline void simdgroup_multiply_accumulate(Matrix<float>& result, Matrix<half>& left, Matrix<half>& right,
                                          Matrix<float>& sums, int line = __builtin_LINE()) {
  float words[] = {sums.pair[0], sums.pair[1], left.pair[0], left.pair[1], right.pair[0], right.pair[1]};
  emulator::services->warp_op(emulator::WarpOp::kMultiplyRows, (uint*)words, line);
  result = {{words[0], words[1]}};
}

}  // namespace metal

#pragma GCC poison double
