#pragma once

#include <string>
#include <vector>

#include "litefuse/litefuse.h"

// What a model's TFLITE_METADATA says about the inputs and outputs of a session.
namespace litefuse::cli {

// A pixel from 0 to 255 becomes (pixel - mean) / deviation. Each list has one value, or one for each channel.
struct Scaling {
  std::vector<double> mean;
  std::vector<double> deviation;
};

// Empty lists if the model does not say.
Scaling packed_scaling(const Session& session, size_t input);
// From the zip at the end of the file; none if the output has no labels.
std::vector<std::string> packed_labels(const Session& session, size_t output);

}  // namespace litefuse::cli
