// Kernels are written out by hand here, since the builder would not make the faulty ones.
#include "ir/verify.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace litefuse::ir {
namespace {

using enum ElementType;

class IrVerifier : public testing::Test {
 protected:
  static constexpr int kReadOnly = 0;  // The arrays.
  static constexpr int kWritable = 1;
  static constexpr int kShared = 2;

  int value(Op op, ElementType type, std::vector<int> operands = {}, int64_t integer = 0) {
    kernel_.body.push_back({.op = op,
                            .type = {type},
                            .result = kernel_.result_count,
                            .operands = std::move(operands),
                            .integer = integer});
    return kernel_.result_count++;
  }
  int constant(ElementType type, int64_t integer = 0) { return value(Op::kConstant, type, {}, integer); }
  int is_zero(int index) { return value(Op::kEqual, kBool, {index, constant(kI32)}); }
  int thread_id_divided_by(int64_t n) {
    return value(Op::kIndexDiv, kI32, {value(Op::kThreadId, kI32), constant(kI32, n)});
  }
  static Instruction when(int condition, Instruction inner) {
    return {.op = Op::kIf, .operands = {condition}, .body = {std::move(inner)}};
  }

  // The verifier's message for the values so far and this statement; empty if it has none.
  std::string fault(Instruction statement, int subgroup_size = 32) const {
    Kernel kernel = kernel_;
    kernel.body.push_back(std::move(statement));
    try {
      verify(kernel, subgroup_size);
    } catch (const InternalError& error) {
      return error.what();
    }
    return "";
  }

 private:
  Kernel kernel_{
      .threads = 64, .parameters = {{}, {.written = true}}, .arrays = {{0}, {1, 0, kF16}, {kSharedMemory, 0, kI8}}};
};

const char* const kWrongType = "internal error: an operand has the wrong type";
const char* const kDivergentBarrier = "internal error: a barrier under divergent control flow";

TEST_F(IrVerifier, WantsOperandsOfTheRightTypes) {
  const int real = constant(kF32);
  const int index = constant(kI32);
  const int truth = constant(kBool);
  EXPECT_EQ(fault({.op = Op::kFma, .operands = {real, real, real}}), "");
  EXPECT_EQ(fault({.op = Op::kFma, .operands = {real, real, index}}), kWrongType);
  EXPECT_EQ(fault({.op = Op::kSelect, .type = {kF32}, .operands = {truth, real, real}}), "");
  EXPECT_EQ(fault({.op = Op::kSelect, .type = {kF32}, .operands = {index, real, real}}), kWrongType);
  EXPECT_EQ(fault({.op = Op::kSelect, .type = {kI32}, .operands = {truth, real, real}}), kWrongType);
  EXPECT_EQ(fault({.op = Op::kLoad, .operands = {index, truth}, .array = kReadOnly}), "");
  EXPECT_EQ(fault({.op = Op::kLoad, .operands = {real}, .array = kReadOnly}), kWrongType);
  EXPECT_EQ(fault({.op = Op::kLoad, .operands = {index, index}, .array = kReadOnly}), kWrongType);
  EXPECT_EQ(fault(when(truth, {.op = Op::kAdd, .operands = {real, index}})), kWrongType);
}

TEST_F(IrVerifier, WantsStoresOfRegisterTypesToWritableMemory) {
  const int real = constant(kF32);
  const int index = constant(kI32);
  const auto store = [&](int array, int stored) {
    return fault({.op = Op::kStore, .operands = {index, stored}, .array = array});
  };
  EXPECT_EQ(store(kWritable, real), "");
  EXPECT_EQ(store(kShared, index), "");
  EXPECT_EQ(store(kShared, real), kWrongType);
  EXPECT_EQ(store(kReadOnly, real), "internal error: a store to a read-only parameter");
}

TEST_F(IrVerifier, WantsTheWholeWorkgroupAtABarrier) {
  const int by_workgroup = is_zero(value(Op::kWorkgroupId, kI32));
  const int by_subgroup = is_zero(thread_id_divided_by(32));
  const int by_thread = is_zero(value(Op::kThreadId, kI32));
  const int by_variable = is_zero(value(Op::kRead, kI32, {value(Op::kVariable, kI32, {constant(kI32)})}));
  for (const Op op : {Op::kBarrier, Op::kClusterBarrier}) {
    EXPECT_EQ(fault(when(by_workgroup, {.op = op})), "");
    for (const int condition : {by_subgroup, by_thread, by_variable})
      EXPECT_EQ(fault(when(condition, {.op = op})), kDivergentBarrier);
    EXPECT_EQ(fault(when(by_thread, when(by_workgroup, {.op = op}))), kDivergentBarrier);
    EXPECT_EQ(fault(when(by_thread, {.op = Op::kLoop, .integer = 2, .body = {{.op = op}}})), kDivergentBarrier);
  }
}

TEST_F(IrVerifier, WantsWholeSubgroupsAtAShuffle) {
  const Instruction shuffle{.op = Op::kShuffleXor, .operands = {constant(kF32)}, .integer = 1};
  const int by_subgroup = is_zero(thread_id_divided_by(32));
  const int by_half_subgroup = is_zero(thread_id_divided_by(16));
  EXPECT_EQ(fault(when(by_subgroup, shuffle)), "");
  EXPECT_EQ(fault(when(by_half_subgroup, shuffle), 16), "");
  EXPECT_EQ(fault(when(by_half_subgroup, shuffle)),
            "internal error: a subgroup operation under divergent control flow");
  for (const int subgroup_size : {0, 128})
    EXPECT_EQ(fault(shuffle, subgroup_size), "internal error: a subgroup operation needs whole subgroups");
}

}  // namespace
}  // namespace litefuse::ir
