// Usage: generate MODEL COUNT TOKEN...
// Continues a prompt of token ids with a language model, greedily, and prints each new id as it comes.
#include <litefuse/lm.h>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

int main(int count, char** arguments) try {
  if (count < 4) {
    std::fprintf(stderr, "Usage: generate MODEL COUNT TOKEN...\n");
    return 2;
  }
  const litefuse::lm::Engine engine(litefuse::Model::from_file(arguments[1]));
  std::vector<int32_t> prompt;
  for (int i = 3; i < count; ++i) prompt.push_back(std::stoi(arguments[i]));

  litefuse::lm::Sequence sequence(engine);
  sequence.append(prompt);
  sequence.generate(std::stoi(arguments[2]), {}, [](int32_t token) { return std::printf("%d\n", token) > 0; });
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
