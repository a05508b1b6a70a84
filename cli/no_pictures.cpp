// Takes the place of pictures/ in a build with LITEFUSE_PICTURES off.
#include "base/error.h"
#include "picture.h"

namespace litefuse::cli {
namespace {

[[noreturn]] void refuse() {
  reject("this litefuse was built without pictures; use .npy files, or build it with -DLITEFUSE_PICTURES=ON");
}

}  // namespace

Picture decode_picture(std::string_view /*file*/) { refuse(); }

std::string encode_png(const Picture& /*picture*/, std::span<const uint8_t> /*palette*/) { refuse(); }

std::vector<float> resample(const Picture& /*picture*/, int64_t /*height*/, int64_t /*width*/, int64_t /*channels*/) {
  refuse();
}

}  // namespace litefuse::cli
