#include "litert/file/litertlm.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

#include "base/error.h"
#include "litert/file/flatbuffer_reader.h"
#include "litert/file/litertlm_generated.h"

namespace litefuse::litertlm {
namespace {

constexpr std::string_view kMagic = "LITERTLM";
constexpr size_t kVersionOffset = 8;
constexpr size_t kHeaderEndOffset = 24;
constexpr size_t kHeaderOffset = 32;
constexpr uint32_t kMajorVersion = 1;
constexpr uint64_t kModelAlignment = 16;  // Writers align sections to 16 KiB.

template <typename Integer>
Integer read_integer(std::span<const std::byte> file, size_t offset) {
  return flatbuffers::ReadScalar<Integer>(file.data() + offset);
}

std::string model_type_of(tflite::FlatBufferReader& reader, const litertlm_schema::Section& section) {
  for (const litertlm_schema::KeyValuePair* item : reader.tables(section.items())) {
    if (reader.string(item->key()) != "model_type" || item->value_as_StringValue() == nullptr) continue;
    std::string type = reader.string(item->value_as_StringValue()->value());
    for (char& c : type) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return type;
  }
  return "";
}

// Early files have one model, and do not name its type.
bool is_for_text(const Section& section) {
  return section.model_type.empty() || section.model_type == "tf_lite_prefill_decode";
}

void mark_text_model(std::vector<Section>& sections) {
  const auto find = [&](SectionType type) {
    return std::ranges::find_if(sections, [&](const Section& each) { return each.type == type && is_for_text(each); });
  };
  const auto model = find(SectionType::kModel);
  if (model == sections.end()) {
    std::string list;
    for (const Section& section : sections) list += "\n  " + describe(section);
    reject("it holds no text model (tf_lite_prefill_decode); its sections are:{}", list.empty() ? " none" : list);
  }
  if (find(SectionType::kWeights) != sections.end())
    reject("its text model keeps its weights in a section of their own, which is not supported");
  if (model->offset % kModelAlignment != 0) reject("its text model begins at the unaligned offset {}", model->offset);
  model->is_text_model = true;
}

}  // namespace

const Section& Container::text_model() const { return *std::ranges::find_if(sections, &Section::is_text_model); }

const Section* Container::find(SectionType type) const {
  const auto found = std::ranges::find(sections, type, &Section::type);
  return found == sections.end() ? nullptr : &*found;
}

bool has_magic(std::span<const std::byte> file) {
  return file.size() >= kMagic.size() &&
         std::ranges::equal(file.first(kMagic.size()), std::as_bytes(std::span(kMagic)));
}

Container read_container(std::span<const std::byte> file) {
  if (!has_magic(file) || file.size() < kHeaderOffset) reject("it is cut short within its header");
  if (const auto major = read_integer<uint32_t>(file, kVersionOffset); major != kMajorVersion)
    reject("it is a .litertlm file of version {}, and litefuse reads version {}", major, kMajorVersion);
  const auto header_end = read_integer<uint64_t>(file, kHeaderEndOffset);
  if (header_end <= kHeaderOffset || header_end > file.size())
    reject("its header ends at byte {}, but the file has {}: it is damaged or cut short", header_end, file.size());

  tflite::FlatBufferReader reader(file.subspan(kHeaderOffset, header_end - kHeaderOffset));
  const litertlm_schema::SectionList* list = reader.verified_root<litertlm_schema::Header>().section_list();
  Container container;
  std::vector copied = {SectionType::kMetadata, SectionType::kSentencePiece, SectionType::kHuggingFaceTokenizer};
  for (const litertlm_schema::Section* stored : reader.tables(list == nullptr ? nullptr : list->sections())) {
    const uint64_t begin = stored->begin_offset();
    const uint64_t end = stored->end_offset();
    if (begin > end || end > file.size()) {
      reject("section {} is bytes {} to {}, but the file has {}: it is damaged or cut short", container.sections.size(),
             begin, end, file.size());
    }
    reader.charge(sizeof(Section));
    Section section{static_cast<SectionType>(stored->data_type()), model_type_of(reader, *stored), begin, end - begin};
    if (std::erase(copied, section.type) > 0) {
      const std::span<const std::byte> bytes = file.subspan(begin, section.size);
      section.contents = Bytes::of(std::vector(bytes.begin(), bytes.end()));
    }
    container.sections.push_back(std::move(section));
  }
  mark_text_model(container.sections);
  return container;
}

std::string describe(const Section& section) {
  // By the file's numbers.
  constexpr std::array<std::string_view, 12> kNames = {"empty",
                                                       "binary data",
                                                       "deprecated data",
                                                       "model",
                                                       "SentencePiece tokenizer",
                                                       "metadata",
                                                       "Hugging Face tokenizer",
                                                       "weights",
                                                       "embedding metadata",
                                                       "executor metadata",
                                                       "text-to-speech metadata",
                                                       "speech recognition metadata"};
  const auto number = static_cast<size_t>(section.type);
  const std::string type = number < kNames.size() ? std::string(kNames.at(number)) : fmt::format("type {}", number);
  return section.model_type.empty() ? type : fmt::format("{} {}", type, section.model_type);
}

}  // namespace litefuse::litertlm
