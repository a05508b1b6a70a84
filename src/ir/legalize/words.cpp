#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <utility>

#include "ir/legalize/legalize.h"
#include "ir/legalize/rewriter.h"

namespace litefuse::ir {
namespace {

using enum ElementType;

constexpr int64_t kWordBytes = 4;

int log2_of(int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); }
int64_t words_in(int64_t bytes) { return std::max<int64_t>(bytes / kWordBytes, 1); }

// An offset in bytes: `index` elements, and a constant that is kept apart so that it can become an immediate.
struct Address {
  int parameter;
  Scalar index;
  int64_t element_bytes;
  int64_t constant_bytes;
};

class WordAccess {
 public:
  explicit WordAccess(Kernel& kernel) : kernel_(kernel), r_(kernel), arrays_(std::exchange(kernel.arrays, {})) {}

  void run() {
    survey(kernel_.body);
    for (auto& [parameter, memory] : memories_) {
      memory.array = static_cast<int>(kernel_.arrays.size());
      kernel_.arrays.push_back({parameter, 0, kI32});
    }
    r_.run([this](const Instruction& instruction) { return rewrite(instruction); });
  }

 private:
  struct Memory {
    int array = -1;
    int64_t widest_access = 1;  // In words.
    int64_t narrowest_store = 4;
  };

  // The result of a load. Less than a word lies in the low bits of one.
  struct Loaded {
    ElementType element = kI32;
    std::vector<Scalar> words;
  };

  int64_t bytes_of(const Instruction& access) const {
    const int64_t count = access.op == Op::kLoad    ? access.type.lanes
                          : access.op == Op::kStore ? std::ssize(access.operands) - 1
                                                    : access.integer;
    return count * byte_size(arrays_[access.array].element);
  }

  void survey(const std::vector<Instruction>& block) {
    for (const Instruction& instruction : block) {
      survey(instruction.body);
      if (instruction.op != Op::kLoad && instruction.op != Op::kStore && instruction.op != Op::kCopy) continue;
      const int64_t words = words_in(bytes_of(instruction));
      for (const int array : {instruction.array, instruction.source}) {
        if (array < 0) continue;
        Memory& memory = memories_[arrays_[array].parameter];
        memory.widest_access = std::max(memory.widest_access, words);
        if (array == instruction.array && instruction.op != Op::kLoad)
          memory.narrowest_store = std::min(memory.narrowest_store, words);
      }
    }
  }

  // A store fills whole units of a buffer. Shared memory keeps wide units, which tell a compiler its alignment.
  int64_t unit_words(int parameter) const {
    const Memory& memory = memories_.at(parameter);
    return parameter == kSharedMemory ? memory.widest_access : std::min(memory.widest_access, memory.narrowest_store);
  }

  bool rewrite(const Instruction& instruction) {
    switch (instruction.op) {
      case Op::kAdd:
        if (const auto constant = r_.known(r_.operand(instruction, 1)))
          sums_[instruction.result] = {instruction.operands[0], *constant};
        return false;
      case Op::kLoad:
        loads_[instruction.result] = {arrays_[instruction.array].element, load(instruction, instruction.array, 0)};
        return true;
      case Op::kExtract:
        r_.replace(instruction.result, unpack(loads_.at(instruction.operands[0]), instruction.integer));
        return true;
      case Op::kStore: store(instruction, pack(instruction)); return true;
      case Op::kCopy: store(instruction, load(instruction, instruction.source, 1)); return true;
      case Op::kPrefetch: return true;
      default: return false;
    }
  }

  Address address_of(int array_index, int index) {
    const Array& array = arrays_[array_index];
    int64_t constant = 0;
    for (auto sum = sums_.find(index); sum != sums_.end(); sum = sums_.find(index)) {
      index = sum->second.first;
      constant += sum->second.second;
    }
    const int64_t element_bytes = byte_size(array.element);
    return {array.parameter, {&r_, index}, element_bytes, array.byte_offset + constant * element_bytes};
  }

  Scalar number(int64_t value) { return r_.integer(static_cast<int32_t>(value)); }

  // The address in pieces of so many bytes, rounded down.
  Scalar count(const Address& address, int64_t piece_bytes) {
    const int shift = log2_of(piece_bytes) - log2_of(address.element_bytes);
    const int64_t rest = address.constant_bytes & (piece_bytes - 1);
    const Scalar pieces =
        shift <= 0 ? address.index << -shift : (address.index + number(rest / address.element_bytes)) >> shift;
    return pieces + number((address.constant_bytes - rest) / piece_bytes);
  }

  // Where the word at an offset from an aligned access of `words` lies: its unit, and its place in that.
  Instruction locate(Op op, const Address& address, int64_t words, int64_t offset) {
    const int64_t unit = unit_words(address.parameter);
    const Scalar index = count(address, unit * kWordBytes) + number(offset / unit);
    const Scalar word = words < unit ? low_bits(count(address, kWordBytes), log2_of(unit)) : number(0);
    return {.op = op, .operands = {index.id, word.id}, .array = memories_.at(address.parameter).array, .integer = unit};
  }

  Scalar first_bit(const Address& address) { return low_bits(count(address, 1), 2) << 3; }

  // `position` is that of the index among the operands. A guard may follow it.
  std::vector<Scalar> load(const Instruction& access, int array, size_t position) {
    const Address address = address_of(array, access.operands[position]);
    const int64_t bytes = bytes_of(access);
    const int64_t lanes = std::min(words_in(bytes), unit_words(address.parameter));
    // A guarded load reads the first unit instead of branching, so that a thread's loads can all be in flight at once.
    const auto or_zero = [&](Scalar value) {
      return access.operands.size() > position + 1 ? select(r_.operand(access, position + 1), value, number(0)) : value;
    };
    std::vector<Scalar> words;
    for (int64_t offset = 0; offset < words_in(bytes); offset += lanes) {
      Instruction part = locate(Op::kLoadWords, address, words_in(bytes), offset);
      part.operands[0] = or_zero({&r_, part.operands[0]}).id;
      part.type = {kI32, static_cast<uint8_t>(lanes)};
      const int loaded = r_.define(std::move(part)).id;
      for (int64_t i = 0; i < lanes; ++i)
        words.push_back(or_zero(r_.define({.op = Op::kExtract, .type = {kI32}, .operands = {loaded}, .integer = i})));
    }
    if (bytes < kWordBytes) words[0] = words[0] >> first_bit(address);
    return words;
  }

  Scalar unpack(const Loaded& loaded, int64_t lane) {
    const auto bits = static_cast<int>(8 * byte_size(loaded.element));
    const Scalar word = loaded.words.at(lane * bits / 32);
    const auto first = static_cast<int>(lane * bits % 32);
    switch (loaded.element) {
      case kF32:
      case kI32: return bitcast(word, loaded.element);
      case kF16: return r_.define({.op = Op::kUnpackFp16, .type = {kF32}, .operands = {word.id}, .integer = lane % 2});
      case kBool: return cast(low_bits(word >> first, bits), kBool);
      case kU8: return low_bits(word >> first, bits);
      default: return (word << (32 - bits - first)) >> (32 - bits);
    }
  }

  Scalar pack_word(std::span<const int> values, ElementType element) {
    if (element == kF32) return bitcast({&r_, values[0]}, kI32);
    if (element == kI32) return {&r_, values[0]};
    if (element == kF16)
      return r_.define({.op = Op::kPackFp16, .type = {kI32}, .operands = {values.front(), values.back()}});
    const auto bits = static_cast<int>(8 * byte_size(element));
    Scalar word = number(0);
    for (int i = 0; i < std::ssize(values); ++i)
      word = (low_bits(cast({&r_, values[i]}, kI32), bits) << i * bits) ^ word;
    return word;
  }

  std::vector<Scalar> pack(const Instruction& access) {
    const auto values = std::span(access.operands).subspan(1);
    const size_t per_word = values.size() / words_in(bytes_of(access));
    std::vector<Scalar> words;
    for (size_t i = 0; i < values.size(); i += per_word)
      words.push_back(pack_word(values.subspan(i, per_word), arrays_[access.array].element));
    return words;
  }

  void store(const Instruction& access, const std::vector<Scalar>& words) {
    const Address address = address_of(access.array, access.operands[0]);
    if (const auto bits = static_cast<int>(8 * bytes_of(access)); bits < 32) {
      const Scalar first = first_bit(address);
      Instruction part = locate(Op::kStoreBits, address, 1, 0);
      part.operands.push_back((number((1 << bits) - 1) << first).id);
      part.operands.push_back((low_bits(words[0], bits) << first).id);
      return r_.append(std::move(part));
    }
    const int64_t lanes = std::min<int64_t>(std::ssize(words), unit_words(address.parameter));
    for (int64_t offset = 0; offset < std::ssize(words); offset += lanes) {
      Instruction part = locate(Op::kStoreWords, address, std::ssize(words), offset);
      for (int64_t i = 0; i < lanes; ++i) part.operands.push_back(words[offset + i].id);
      r_.append(std::move(part));
    }
  }

  Kernel& kernel_;
  Rewriter r_;
  std::vector<Array> arrays_;                    // As they were.
  std::map<int, Memory> memories_;               // By parameter.
  std::map<int, Loaded> loads_;                  // By result.
  std::map<int, std::pair<int, int32_t>> sums_;  // Results that are another plus a constant.
};

}  // namespace

void access_words(Kernel& kernel) { WordAccess(kernel).run(); }

}  // namespace litefuse::ir
