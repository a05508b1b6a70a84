#include "ir/node_pool.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/hash.h"

namespace litefuse::ir {
namespace {

thread_local NodePool* current_pool = nullptr;

}  // namespace

NodePool::NodePool() {
  ensure(current_pool == nullptr, "a thread builds one kernel at a time");
  current_pool = this;
}

NodePool::~NodePool() { current_pool = nullptr; }

NodePool& NodePool::current() {
  ensure(current_pool != nullptr, "an expression needs a KernelBuilder");
  return *current_pool;
}

int NodePool::intern(const Node& node) {
  uint64_t hash = hash_combine(static_cast<uint64_t>(node.op), static_cast<uint64_t>(node.type.element));
  for (const int operand : node.operands) {
    if (operand >= 0) hash = hash_combine(hash, hashes_[operand]);
  }
  for (const int64_t field : {int64_t{node.array}, node.integer, int64_t{std::bit_cast<int32_t>(node.real)},
                              int64_t{node.epoch}, int64_t{node.binding}, int64_t{node.type.lanes}}) {
    hash = hash_combine(hash, static_cast<uint64_t>(field));
  }
  for (auto [it, end] = nodes_by_hash_.equal_range(hash); it != end; ++it) {
    if (nodes_[it->second] == node) return it->second;
  }
  const int id = static_cast<int>(nodes_.size());
  nodes_.push_back(node);
  hashes_.push_back(hash);
  nodes_by_hash_.emplace(hash, id);
  return id;
}

int NodePool::intern_sum(std::vector<Term> terms) {
  std::ranges::sort(terms, {}, [&](const Term& term) { return std::pair(hashes_[term.atom], term.atom); });
  for (size_t i = 1; i < terms.size(); ++i) {
    if (terms[i].atom == terms[i - 1].atom) terms[i].factor += std::exchange(terms[i - 1].factor, 0);
  }
  std::erase_if(terms, [](const Term& term) { return term.factor == 0; });
  if (terms.empty()) return -1;

  uint64_t hash = 0;
  for (const Term& term : terms) hash = hash_combine(hash_combine(hash, term.atom), term.factor);
  for (auto [it, end] = sums_by_hash_.equal_range(hash); it != end; ++it) {
    if (sums_[it->second].terms == terms) return it->second;
  }
  Sum sum;
  for (const Term& term : terms) {
    const Atom& known = atom(term.atom);
    sum.lowest += std::min(term.factor * known.lowest, term.factor * known.highest);
    sum.highest += std::max(term.factor * known.lowest, term.factor * known.highest);
    sum.multiple = std::gcd(sum.multiple, term.factor);
  }
  sum.terms = std::move(terms);
  const int id = static_cast<int>(sums_.size());
  sums_.push_back(std::move(sum));
  sums_by_hash_.emplace(hash, id);
  return id;
}

std::pair<int, int64_t> NodePool::define_atom(int node, const Atom& atom) {
  if (atom.lowest == atom.highest) return {-1, atom.lowest};
  atoms_.try_emplace(node, atom);
  return {intern_sum({{node, 1}}), 0};
}

}  // namespace litefuse::ir
