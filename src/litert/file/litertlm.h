#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensor/bytes.h"

// LiteRT-LM's container: a header that lists sections, such as metadata, a tokenizer and .tflite models.
namespace litefuse::litertlm {

// The file's numbers. It may hold others.
enum class SectionType : uint8_t {
  kModel = 3,
  kSentencePiece = 4,
  kMetadata = 5,
  kHuggingFaceTokenizer = 6,
  kWeights = 7,
};

struct Section {
  SectionType type{};
  std::string model_type;  // In lower case, as in "tf_lite_vision_encoder". It may be empty.
  uint64_t offset = 0;
  uint64_t size = 0;
  Bytes contents;  // A copy, for the first metadata and the first tokenizer of each kind. Else empty.
  bool is_text_model = false;
};

struct Container {
  std::vector<Section> sections;  // Exactly one is the text model.

  const Section& text_model() const;
  // The first of this type, or null.
  const Section* find(SectionType type) const;
};

bool has_magic(std::span<const std::byte> file);

// The file need not be trusted, and is aligned to 8. Throws an InputError if it is damaged or has no text model.
Container read_container(std::span<const std::byte> file);

// For people, as in "model tf_lite_vision_encoder".
std::string describe(const Section& section);

}  // namespace litefuse::litertlm
