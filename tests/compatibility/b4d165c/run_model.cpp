// Runs a float model on inputs that are all 0.5, and prints the largest element of its first output.
#include <litefuse/litefuse.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: run_model MODEL.tflite");
  litefuse::Session session(litefuse::Model::from_file(argv[1]), {.precision = "f32_f16"});

  const std::vector<litefuse::TensorInfo> inputs = session.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<float> values(inputs[i].bytes / sizeof(float), 0.5F);
    session.set_input(i, std::as_bytes(std::span(values)));
  }
  session.run();

  std::vector<float> output(session.outputs().at(0).bytes / sizeof(float));
  session.get_output(0, std::as_writable_bytes(std::span(output)));
  const auto top = std::max_element(output.begin(), output.end()) - output.begin();
  std::cout << session.device().name << ": element " << top << " is " << output.at(top) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
