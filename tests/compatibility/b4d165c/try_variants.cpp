// Runs one convolution with each kernel variant that the device can take, and compares it with the reference.
//
//   try_variants [STORAGE [PRECISION]]

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <vector>

#include "litefuse/experimental.h"

namespace {

std::vector<float> sines(int count) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(i));
  return values;
}

}  // namespace

int main(int count, char** arguments) try {
  litefuse::experimental::GraphBuilder graph;
  const auto image = graph.input({1, 12, 12, 8}, sines(12 * 12 * 8));
  const auto filter = graph.constant({16, 3, 3, 8}, sines(16 * 3 * 3 * 8));
  const litefuse::experimental::WindowAxis padded{.size = 3, .pad_before = 1, .pad_after = 1};
  const auto output = graph.elementwise("max", {graph.conv(image, filter, {padded, padded}), graph.constant({}, {0})});

  const std::vector<double> expected = graph.run({output}, {.backend = "cpu"}).outputs[0].values;
  const litefuse::Options options{.precision = count > 2 ? arguments[2] : "f32",
                                  .storage = count > 1 ? arguments[1] : ""};
  const double tolerance = options.precision == "f32" ? 1e-3 : 0.5;
  bool right = true;
  for (const char* variant :
       {"direct", "blocked", "tiled", "matrix", "constant_weights", "texture_weights", "winograd", "pipelined"}) {
    try {
      const std::vector<double> got = graph.run({output}, options, variant).outputs[0].values;
      double error = 0;
      for (size_t i = 0; i < got.size(); ++i) {
        error = std::max(error, std::abs(got[i] - expected[i]));
        right = right && std::abs(got[i] - expected[i]) <= tolerance;
      }
      std::printf("%-17s largest error %.1e\n", variant, error);
    } catch (const std::invalid_argument& refusal) {
      std::printf("%-17s %s\n", variant, refusal.what());
    }
  }
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
