// Reads a model, lowers every step of every signature, generates the kernels, and runs it if it is small.
// A refusal is right for any input. A crash, an internal error, or much time or memory is a finding.
#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <set>

#include "base/error.h"
#include "print/print.h"
#include "runtime/engine.h"
#include "target/named_targets.h"

namespace litefuse {
namespace {

// Compiling takes time for each op, and running for each element, however sound the model.
// So only small models are compiled, and only one in four of those.
constexpr size_t kMaxOpsToCompile = 40;
constexpr double kMaxWorkToRun = 0x1p20;

double work_of(const Graph& graph) {
  double work = 0;
  for (const Tensor& tensor : graph.tensors) work += static_cast<double>(element_count(tensor.shape));
  for (const Op& op : graph.ops) {
    const bool has_loop = op.as<op::Conv>() != nullptr || op.as<op::TransposedConv>() != nullptr ||
                          op.as<op::MatMul>() != nullptr || op.as<op::Pool>() != nullptr;
    const auto count = [&](TensorId id) { return static_cast<double>(element_count(graph.shape(id))); };
    if (has_loop) work += count(op.output) * count(op.inputs.back()) / 16;
  }
  return work;
}

void generate_code(const Graph& graph, size_t choice) {
  const Target& target = named_targets()[choice % named_targets().size()];
  const auto precision = static_cast<Precision>(choice / named_targets().size() % 3);
  for (const ir::Kernel& kernel : compile(graph, target, {.precision = precision}).kernels)
    print_kernel(kernel, target);
}

// Loops and sizes that depend on data may rightly take long.
bool is_bounded(const model::Model& model) {
  return std::ranges::none_of(model.subgraphs, [](const model::Subgraph& subgraph) {
    return std::ranges::any_of(subgraph.ops, [](const model::Op& op) { return op.name == "WHILE"; });
  });
}

void exercise(Engine& engine, size_t choice) {
  double work = 0;
  size_t ops = 0;
  bool has_guess = false;
  const std::vector<IoTensor> outputs = engine.dry_run([&](const Step& step) {
    has_guess |= step.is_guess;
    if (step.graph == nullptr) return;
    work += work_of(*step.graph);
    ops += step.graph->ops.size();
    if (ops <= kMaxOpsToCompile && choice % 4 == 0) generate_code(*step.graph, choice / 4);
  });
  for (const model::Subgraph& subgraph : engine.file().model.subgraphs) {
    for (const model::Tensor& tensor : subgraph.tensors) work += static_cast<double>(element_count(tensor.shape));
  }
  for (const IoTensor& port : outputs) work += static_cast<double>(element_count(port.shape));
  if (work > kMaxWorkToRun || has_guess || !is_bounded(engine.file().model)) return;
  engine.prepare();
  engine.run();
}

void try_model(std::span<const std::byte> bytes) {
  size_t choice = 0;
  for (const std::byte byte : bytes) choice += std::to_integer<size_t>(byte);
  const auto file = load_model_bytes(bytes);
  const Engine main(file, {.backend = std::string(kReferenceBackend), .batch = choice % 5 == 0 ? 2 : 1});
  std::set<int> subgraphs = {0};
  for (const model::Signature& signature : file->model.signatures) subgraphs.insert(signature.subgraph);
  for (const int subgraph : subgraphs) {
    Engine engine = main.sibling(subgraph);
    exercise(engine, choice);
  }
}

}  // namespace
}  // namespace litefuse

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    litefuse::try_model(std::as_bytes(std::span(data, size)));
  } catch (const litefuse::InputError&) {
  } catch (const litefuse::RunError&) {
  }
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

// Moving bytes breaks a FlatBuffer's offsets, so most mutations change a word in place: an extent, an index, an option.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  constexpr std::array<int32_t, 18> kEdges = {0,  1,  2,  3,     4,       7,       9,         17,        255,
                                              -1, -2, -5, 65536, 1 << 24, 1 << 30, INT32_MAX, INT32_MIN, 0x7FC00000};
  std::minstd_rand random(seed);
  random.discard(1);
  if (size < 8 || random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  uint8_t* place = nullptr;
  uint32_t word = 0;
  // Small numbers are more likely to be structure than weights.
  for (int attempt = 0; attempt < 8 && (place == nullptr || word + 64 > 4096); ++attempt) {
    place = data + random() % (size / 4) * 4;
    std::memcpy(&word, place, sizeof(word));
  }
  const auto how = random() % 4;
  word = how == 0 ? word + random() % 5 - 2 : how == 1 ? random() % 160 : kEdges.at(random() % kEdges.size());
  std::memcpy(place, &word, sizeof(word));
  return size;
}
// NOLINTEND(readability-identifier-naming)
