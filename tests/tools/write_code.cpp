// Writes all that the compiler generates for the op cases and for models, as text. scripts/generated_code.py runs it.
//
//   litefuse_write_code FOLDER TARGET,... PRECISION,... [MODEL...]
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <filesystem>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "compiler/compile.h"
#include "print/print.h"
#include "runtime/engine.h"
#include "selftest/cases.h"
#include "target/named_targets.h"

namespace litefuse::test {
namespace {

constexpr int kRandomGraphs = 20;  // Of each kind.

struct Configuration {
  std::filesystem::path folder;
  const Target* target = nullptr;
  Precision precision = Precision::kF32;
};

uint64_t hash_of(const Bytes& bytes) {
  uint64_t hash = 0;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + offset, std::min(sizeof word, bytes.size() - offset));
    hash = hash_combine(hash, word);
  }
  return hash;
}

// One instruction to a line, so that a diff stays short.
std::string spirv_in_hex(const std::string& binary) {
  constexpr size_t kHeaderWords = 5;
  std::vector<uint32_t> words(binary.size() / sizeof(uint32_t));
  std::memcpy(words.data(), binary.data(), words.size() * sizeof(uint32_t));
  std::string text;
  for (size_t i = 0, end = kHeaderWords; i < words.size(); ++i) {
    if (i == end) end += words[i] >> 16U;
    text += fmt::format(" {:x}{}", words[i], i + 1 == end ? "\n" : "");
  }
  return text;
}

// All that decides what a device does: memory, packed weights, launches and code.
std::string describe(Program program, const Target& target) {
  std::string text;
  for (const Allocation& allocation : program.allocations) {
    text += fmt::format("allocation of kind {}, {} bytes, hash {:x}\n", static_cast<int>(allocation.kind),
                        allocation.bytes, hash_of(allocation.contents));
  }
  for (const Dispatch& dispatch : program.dispatches) {
    text += fmt::format("launch of kernel {} on", dispatch.kernel);
    for (const Argument& each : dispatch.arguments)
      text += fmt::format(" {}+{}:{}", each.allocation, each.offset, each.bytes);
    text += fmt::format(" after {}\n", to_string(Shape(dispatch.after.begin(), dispatch.after.end())));
  }
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    ir::Kernel& kernel = program.kernels[i];
    kernel.name = "entry_point";
    text += fmt::format("=== kernel {}: {} workgroups of {} threads, {} shared bytes, clusters of {}\n", i,
                        kernel.workgroups, kernel.threads, kernel.shared_bytes, kernel.cluster);
    const std::string code = print_kernel(kernel, target);
    text += target.language == Language::kSpirv ? spirv_in_hex(code) : code;
  }
  return text;
}

void write_code(const std::string& name, const std::vector<Graph>& graphs,
                const std::vector<Configuration>& configurations) {
  parallel_for(configurations.size(), [&](size_t i) {
    const auto& [folder, target, precision] = configurations[i];
    std::string text;
    for (const Graph& graph : graphs) {
      text += "=== graph\n";
      try {
        text += describe(compile(graph, *target, {.precision = precision}), *target);
      } catch (const InputError& error) {
        text += fmt::format("refused: {}\n", error.what());
      }
    }
    replace_file((folder / (name + ".txt")).string(), text);
  });
}

void write_op_cases(const std::vector<Configuration>& configurations) {
  // No seed comes from a name, so that a case may be renamed.
  const auto write = [&](const char* list, const std::vector<Case>& cases, bool is_random = false) {
    for (size_t i = 0; i < cases.size(); ++i) {
      Net net(is_random ? i : 0);
      net.output(cases[i].build(net));
      write_code(fmt::format("{}.{}", list, cases[i].name), {net.graph()}, configurations);
    }
  };
  write("convolution", convolution_cases());
  write("matmul", matmul_cases());
  write("elementwise", elementwise_cases());
  write("reduction", reduction_cases());
  write("movement", movement_cases());
  write("block", block_cases());
  write("attention", attention_cases());
  write("edge", edge_cases());
  write("non_finite", non_finite_cases());
  write("random", random_cases(kRandomGraphs), true);
  write("exact", exact_cases(kRandomGraphs), true);
}

void write_model(const std::filesystem::path& path, const std::vector<Configuration>& configurations) {
  const std::string name = "model." + path.stem().string();
  std::vector<Graph> graphs;
  try {
    Engine(load_model_file(path.string()), Settings{.backend = "cpu"}).dry_run([&](const Step& step) {
      if (step.graph != nullptr) graphs.push_back(*step.graph);
    });
  } catch (const InputError& error) {
    // The message holds the path, which may differ between the two sides.
    fmt::print(stderr, "Refused: {}\n", error.what());
    for (const Configuration& each : configurations)
      replace_file((each.folder / (name + ".txt")).string(), "refused\n");
    return;
  }
  write_code(name, graphs, configurations);
}

std::vector<std::string> split_at_commas(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) reject("usage: litefuse_write_code FOLDER TARGET,... PRECISION,... [MODEL...]");
  std::vector<Configuration> configurations;
  for (const std::string& target : split_at_commas(arguments[1])) {
    for (const std::string& precision : split_at_commas(arguments[2])) {
      configurations.push_back({fmt::format("{}/{}.{}", arguments[0], target, precision), &named_target(target),
                                resolve({.precision = precision}).compile.precision});
    }
  }
  for (const Configuration& each : configurations) std::filesystem::create_directories(each.folder);
  write_op_cases(configurations);
  for (const std::string& model : std::span(arguments).subspan(3)) write_model(model, configurations);
}

}  // namespace
}  // namespace litefuse::test

int main(int argc, char** argv) {
  try {
    litefuse::test::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fputs(error.what(), stderr));
    static_cast<void>(std::fputc('\n', stderr));
    return 1;
  }
}
