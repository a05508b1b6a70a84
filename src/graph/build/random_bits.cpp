#include "graph/build/random_bits.h"

#include <array>
#include <cmath>

namespace litefuse::lowering {
namespace {

constexpr ElementType kI32 = ElementType::kI32;
constexpr ElementType kI64 = ElementType::kI64;

Term low_word(Term x) { return x.to(kI32); }
Term high_word(Term x) { return (x >> 32).to(kI32); }
Term operator^(Term x, TermOrNumber y) { return apply(Function::kXor, x, y); }
int32_t wrapped(uint32_t word) { return static_cast<int32_t>(word); }

// Takes an int32's bits as an unsigned number.
Term widen_unsigned(Term word) { return (word ^ INT32_MIN).to(kI64) + 0x1p31; }

Term block_counters(Term counter, int64_t blocks) { return counting(*counter.builder, blocks, 1).to(kI64) + counter; }

Term rotate_left(Term word, int bits) { return word * (int64_t{1} << bits) + low_bits(word >> (32 - bits), bits); }

}  // namespace

Term low_bits(Term x, int count) { return x - (x >> count) * std::ldexp(1, count); }

std::vector<Term> philox(Term key, Term counter, Term stream, int64_t blocks) {
  constexpr uint32_t kRounds = 10;
  constexpr std::array<uint32_t, 2> kMultipliers = {0xD2511F53, 0xCD9E8D57};
  constexpr std::array<uint32_t, 2> kKeyIncrements = {0x9E3779B9, 0xBB67AE85};
  const std::array keys = {low_word(key), high_word(key)};
  const Term counters = block_counters(counter, blocks);
  std::vector words = {low_word(counters), high_word(counters), low_word(stream), high_word(stream)};
  for (uint32_t round = 0; round < kRounds; ++round) {
    const auto mix = [&](size_t i, Term product) {
      const Term round_key = keys.at(i) + wrapped(round * kKeyIncrements.at(i));
      const Term keyed = words[2 * i + 1] ^ round_key;
      return high_word(product) ^ keyed;
    };
    const Term first = widen_unsigned(words[0]) * kMultipliers[0];
    const Term second = widen_unsigned(words[2]) * kMultipliers[1];
    words = {mix(0, second), low_word(second), mix(1, first), low_word(first)};
  }
  return words;
}

std::vector<Term> threefry(Term key, Term counter, int64_t blocks) {
  constexpr std::array<std::array<int, 4>, 2> kRotations = {{{13, 15, 26, 6}, {17, 29, 16, 24}}};
  constexpr int32_t kParity = 0x1BD11BDA;
  std::array keys = {low_word(key), high_word(key), Term{}};
  keys[2] = keys[0] ^ keys[1] ^ kParity;
  const Term counters = block_counters(counter, blocks);
  Term x = low_word(counters) + keys[0];
  Term y = high_word(counters) + keys[1];
  for (size_t injection = 1; injection <= 5; ++injection) {
    for (const int bits : kRotations.at((injection - 1) % 2)) {
      x = x + y;
      y = rotate_left(y, bits) ^ x;
    }
    x = x + keys.at(injection % 3);
    y = y + (keys.at((injection + 1) % 3) + injection);
  }
  return {x, y};
}

}  // namespace litefuse::lowering
