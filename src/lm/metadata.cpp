// The fields of LiteRT-LM's protobuf message LlmMetadata that litefuse reads.
#include "lm/metadata.h"

#include <protozero/pbf_reader.hpp>

#include "base/text.h"

namespace litefuse::generation {
namespace {

using litertlm::SectionType;
using protozero::pbf_reader;
using protozero::pbf_wire_type;

// Each switch is on a field's number and its wire type, so a field of another type is skipped like an unknown one.
constexpr uint32_t message_field(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::length_delimited);
}
constexpr uint32_t integer_field(uint32_t number) { return protozero::tag_and_type(number, pbf_wire_type::varint); }
constexpr uint32_t float_field(uint32_t number) { return protozero::tag_and_type(number, pbf_wire_type::fixed32); }

std::vector<int32_t> read_token_ids(pbf_reader reader) {
  std::vector<int32_t> ids;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case integer_field(1): ids.push_back(reader.get_int32()); break;
      case message_field(1):
        for (const int32_t id : reader.get_packed_int32()) ids.push_back(id);
        break;
      default: reader.skip();
    }
  }
  return ids;
}

lm::SpecialToken read_token(pbf_reader reader) {
  lm::SpecialToken token;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case message_field(1): token = {.ids = read_token_ids(reader.get_message())}; break;
      case message_field(2): token = {.text = reader.get_string()}; break;
      default: reader.skip();
    }
  }
  return token;
}

lm::Affixes read_affixes(pbf_reader reader) {
  lm::Affixes affixes;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case message_field(1): affixes.prefix = reader.get_string(); break;
      case message_field(2): affixes.suffix = reader.get_string(); break;
      default: reader.skip();
    }
  }
  return affixes;
}

void read_prompt_templates(pbf_reader reader, lm::Metadata& metadata) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case message_field(1): metadata.user = read_affixes(reader.get_message()); break;
      case message_field(2): metadata.model = read_affixes(reader.get_message()); break;
      case message_field(3): metadata.system = read_affixes(reader.get_message()); break;
      default: reader.skip();
    }
  }
}

// The converter leaves out what the model's own configuration does not set.
lm::Sampler read_sampler(pbf_reader reader) {
  constexpr int32_t kTopK = 1;
  constexpr int32_t kTopP = 2;
  int32_t type = 0;
  lm::Sampler sampler{.temperature = 1};
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case integer_field(1): type = reader.get_int32(); break;
      case integer_field(2): sampler.top_k = reader.get_int32(); break;
      case float_field(3): sampler.top_p = reader.get_float(); break;
      case float_field(4): sampler.temperature = reader.get_float(); break;
      case integer_field(5): sampler.seed = static_cast<uint32_t>(reader.get_int32()); break;
      default: reader.skip();
    }
  }
  if (type == kTopK) sampler.top_p = 1;
  return type == kTopK || type == kTopP ? sampler : lm::Sampler();
}

void read_message(pbf_reader reader, lm::Metadata& metadata) {
  constexpr size_t kMaxStopTokens = 4096;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case message_field(1): metadata.start_token = read_token(reader.get_message()); break;
      case message_field(2): metadata.stop_tokens.push_back(read_token(reader.get_message())); break;
      case message_field(3): read_prompt_templates(reader.get_message(), metadata); break;
      case message_field(4): metadata.sampler = read_sampler(reader.get_message()); break;
      case message_field(7): metadata.chat_template = reader.get_string(); break;
      case message_field(9): metadata.suppressed_tokens = read_token_ids(reader.get_message()); break;
      default: reader.skip();
    }
    if (metadata.stop_tokens.size() > kMaxStopTokens)
      reject("it has more than the limit of {} stop tokens", kMaxStopTokens);
  }
}

}  // namespace

lm::Metadata read_metadata(const ModelFile& file) {
  lm::Metadata metadata;
  if (!file.container) return metadata;
  for (const litertlm::Section& section : file.container->sections)
    metadata.sections.push_back({printable(describe(section)), section.size, section.is_text_model});
  for (const auto& [type, kind] : {std::pair(SectionType::kSentencePiece, lm::TokenizerKind::kSentencePiece),
                                   {SectionType::kHuggingFaceTokenizer, lm::TokenizerKind::kHuggingFace}}) {
    const litertlm::Section* section = file.container->find(type);
    if (section == nullptr) continue;
    metadata.tokenizer_kind = kind;
    metadata.tokenizer = section->contents.as<std::byte>();
  }
  const litertlm::Section* section = file.container->find(SectionType::kMetadata);
  if (section == nullptr) return metadata;
  file.blaming_file([&] {
    try {
      read_message({section->contents.as<char>().data(), section->contents.size()}, metadata);
    } catch (const protozero::exception& error) {
      reject("its metadata is damaged ({})", error.what());
    }
  });
  return metadata;
}

}  // namespace litefuse::generation
