// Reads a .npy file, and a .npz file with its members.
#include <string_view>

#include "arrays.h"
#include "base/error.h"

namespace {

void try_array(std::string_view file) {
  try {
    const litefuse::cli::Array array = litefuse::cli::parse_npy(file);
    const auto count = static_cast<size_t>(litefuse::element_count(array.shape));
    litefuse::ensure(count == 0 ? array.data.empty() : array.data.size() % count == 0,
                     "the data does not fit the shape");
  } catch (const litefuse::InputError&) {
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  try_array(file);
  try {
    for (const litefuse::cli::NamedFile& member : litefuse::cli::unzip(file)) try_array(member.contents);
  } catch (const litefuse::InputError&) {
  }
  return 0;
}
