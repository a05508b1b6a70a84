#include "litert/file/bundle.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "base/error.h"
#include "base/os.h"
#include "base/text.h"
#include "base/zip_reader.h"

namespace litefuse {
namespace {

constexpr size_t kMaxMembers = 4096;
constexpr int kMaxNesting = 4;
// Trained weights hardly compress, so real bundles are far below this.
constexpr uint64_t kMaxRatio = 16;
constexpr uint64_t kFreeBytes = uint64_t{256} << 20U;
constexpr size_t kHeadBytes = 16;

std::string_view text_of(const Bytes& bytes) { return {bytes.as<char>().data(), bytes.size()}; }

bool is_model(std::string_view bytes) { return bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3"; }

// MediaPipe puts a few zeros before the archive, to align its first member.
bool is_bundle(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, kHeadBytes);
  return !is_model(bytes) && head.substr(std::min(head.find_first_not_of('\0'), head.size())).starts_with("PK\3\4");
}

// Lists the models, which are known by their contents: those of language models have no suffix. It unpacks only
// inner bundles and the model that may be wanted.
class Search {
 public:
  Search(std::string_view wanted, size_t file_bytes)
      : wanted_(wanted), allowance_(kMaxRatio * file_bytes + kFreeBytes) {}

  void visit(std::string_view bundle, const std::string& prefix, int depth) {
    if (depth > kMaxNesting) reject("its bundles nest more than the limit of {} deep", kMaxNesting);
    const ZipReader archive(bundle);
    members_ += archive.count();
    if (members_ > kMaxMembers) reject("the bundle has more than the limit of {} files", kMaxMembers);
    for (size_t i = 0; i < archive.count(); ++i) {
      const std::string name = prefix + archive.name(i);
      const std::string head = archive.read(i, kHeadBytes);
      if (is_bundle(head)) visit(unpack(archive, i), name + "/", depth + 1);
      if (!is_model(head)) continue;
      all_.push_back(printable(name));
      const bool matches = wanted_.empty() || name == wanted_ || name.starts_with(std::string(wanted_) + "/");
      if (matches && ++matches_ == 1) model_ = unpack(archive, i);
    }
  }

  Bytes result() && {
    if (all_.empty()) reject("the archive holds no .tflite model");
    if (matches_ != 1) {
      const std::string problem = matches_ == 0 ? fmt::format("the bundle has no model \"{}\"", printable(wanted_))
                                                : "the bundle holds several models";
      reject("{}. Add a slash and one of these names to the bundle's path:\n  {}", problem, fmt::join(all_, "\n  "));
    }
    const auto owner = std::make_shared<const std::string>(std::move(model_));
    return {owner, std::as_bytes(std::span(*owner))};
  }

 private:
  std::string unpack(const ZipReader& archive, size_t member) {
    std::string contents = archive.read(member, allowance_ + 1);
    if (contents.size() > allowance_)
      reject("the bundle unpacks to more than the limit of {} times its size", kMaxRatio);
    allowance_ -= contents.size();
    return contents;
  }

  std::string_view wanted_;
  uint64_t allowance_;
  size_t members_ = 0;
  std::vector<std::string> all_;
  size_t matches_ = 0;
  std::string model_;
};

}  // namespace

ModelPath split_model_path(const std::string& path) {
  constexpr const char* kSlashes = os::kIsWindows ? "/\\" : "/";
  for (size_t slash = 0; (slash = path.find_first_of(kSlashes, slash + 1)) != std::string::npos;) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(os::native_path(path.substr(0, slash)), ignored))
      return {path.substr(0, slash), path.substr(slash + 1)};
  }
  return {path};
}

Bytes model_in_bundle(const Bytes& contents, std::string_view member, std::string_view source) {
  try {
    if (!is_bundle(text_of(contents))) {
      if (!member.empty()) reject("it is no bundle, so it has no model \"{}\"", printable(member));
      return contents;
    }
    Search search(member, contents.size());
    search.visit(text_of(contents), "", 1);
    return std::move(search).result();
  } catch (const InputError& error) {
    reject("{}: {}", source, error.what());
  }
}

}  // namespace litefuse
