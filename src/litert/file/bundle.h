#pragma once

#include <string>
#include <string_view>

#include "tensor/bytes.h"

// MediaPipe's .task bundles: zip archives of models, and of further bundles. A path goes on into a bundle as into a
// folder, as in "hands.task/hand_detector.tflite".
namespace litefuse {

struct ModelPath {
  std::string file;
  std::string member;  // Empty unless the path leads through `file`.
};
ModelPath split_model_path(const std::string& path);

// The bundle's model of that name, or without a name its only one. Bytes that are no bundle are given back.
// Throws an InputError that starts with `source`, and lists the models if that would help.
Bytes model_in_bundle(const Bytes& contents, std::string_view member, std::string_view source);

}  // namespace litefuse
