#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/kernel.h"

namespace litefuse::ir {

constexpr int kNoEpoch = -1;
constexpr int kSharedConstant = -2;

struct Node {
  Op op = Op::kConstant;
  Type type;
  std::array<int, 3> operands = {-1, -1, -1};
  int array = -1;
  int64_t integer = 0;
  float real = 0;
  bool flag = false;
  int epoch = kNoEpoch;  // For reads of shared memory: how many barriers came before, or kSharedConstant.
  int binding = -1;      // For results of statements, which are never merged: a serial number.

  bool operator==(const Node&) const = default;
};

struct Term {
  int atom = -1;  // A node.
  int64_t factor = 0;

  bool operator==(const Term&) const = default;
};

// What is known of a node that serves as a term of an Index.
struct Atom {
  int64_t lowest = 0;
  int64_t highest = 0;
  // Of a quotient or a remainder, whose dividend is a sum plus an offset.
  int dividend_sum = -1;
  int64_t dividend_offset = 0;
  int64_t divisor = 0;
};

struct Sum {
  std::vector<Term> terms;
  int64_t lowest = 0;
  int64_t highest = 0;
  int64_t multiple = 0;
  int node = -1;  // Made on demand.
};

// Owns a kernel's expressions, and gives equal ones the same number. References to them stay valid.
class NodePool {
 public:
  // A pool is its thread's current one for as long as it lives.
  NodePool();
  ~NodePool();
  NodePool(const NodePool&) = delete;
  NodePool& operator=(const NodePool&) = delete;
  static NodePool& current();

  int intern(const Node& node);
  const Node& node(int id) const { return nodes_[id]; }
  size_t size() const { return nodes_.size(); }

  // Sorts and merges the terms. Gives -1 if none is left.
  int intern_sum(std::vector<Term> terms);
  Sum& sum(int id) { return sums_[id]; }

  // Gives the sum and the offset of the Index that it stands for.
  std::pair<int, int64_t> define_atom(int node, const Atom& atom);
  const Atom& atom(int node) const { return atoms_.at(node); }

 private:
  std::deque<Node> nodes_;
  // Hashes of structure. Terms are ordered by them, so that code does not depend on the order of making nodes.
  std::vector<uint64_t> hashes_;
  std::unordered_multimap<uint64_t, int> nodes_by_hash_;
  std::deque<Sum> sums_;
  std::unordered_multimap<uint64_t, int> sums_by_hash_;
  std::unordered_map<int, Atom> atoms_;
};

}  // namespace litefuse::ir
