#include "compiler/memory/bindings.h"

#include <map>
#include <utility>

namespace litefuse::compiler {
namespace {

// For each parameter, its number after the merge. Those of one buffer have one number.
std::vector<int> renumber(const ir::Kernel& kernel, const std::vector<Argument>& arguments) {
  std::map<int, int> written;  // By allocation: its number, or -1 until it has one.
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (kernel.parameters[i].written) written[arguments[i].allocation] = -1;
  }
  std::vector<int> numbers;
  int next = 0;
  for (const Argument& argument : arguments) {
    const auto shared = written.find(argument.allocation);
    if (shared != written.end() && shared->second < 0) shared->second = next++;
    numbers.push_back(shared != written.end() ? shared->second : next++);
  }
  return numbers;
}

ir::Kernel with_parameters(ir::Kernel kernel, const std::vector<int>& numbers) {
  std::vector<ir::Parameter> merged;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] == std::ssize(merged)) merged.push_back(kernel.parameters[i]);
    merged[numbers[i]].written |= kernel.parameters[i].written;
  }
  kernel.parameters = std::move(merged);
  for (ir::Array& array : kernel.arrays) {
    if (array.parameter != ir::kSharedMemory) array.parameter = numbers[array.parameter];
  }
  return kernel;
}

}  // namespace

void merge_bindings(Program& program) {
  const std::vector<ir::Kernel> originals = std::exchange(program.kernels, {});
  std::map<std::pair<int, std::vector<int>>, int> made;
  for (Dispatch& dispatch : program.dispatches) {
    const ir::Kernel& original = originals[dispatch.kernel];
    const std::vector<int> numbers = renumber(original, dispatch.arguments);
    const auto [kernel, is_new] =
        made.try_emplace({dispatch.kernel, numbers}, static_cast<int>(program.kernels.size()));
    if (is_new) program.kernels.push_back(with_parameters(original, numbers));
    dispatch.kernel = kernel->second;
    // A written buffer holds one tensor at a time, so the arguments that are merged are equal.
    std::vector<Argument> arguments(program.kernels[dispatch.kernel].parameters.size());
    for (size_t i = 0; i < numbers.size(); ++i) arguments[numbers[i]] = dispatch.arguments[i];
    dispatch.arguments = std::move(arguments);
    for (KernelResult& result : dispatch.results) result.argument = numbers[result.argument];
  }
}

}  // namespace litefuse::compiler
