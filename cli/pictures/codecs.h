#pragma once

#include <csetjmp>
#include <string>
#include <string_view>

#include "base/error.h"
#include "picture.h"

namespace litefuse::cli {

// What precedes the TIFF header of EXIF data in a JPEG, and what libexif expects there.
constexpr std::string_view kExifPrefix("Exif\0\0", 6);

// A picture as its file stores it.
struct StoredPicture {
  Picture picture;
  std::string exif;  // Empty, or from kExifPrefix on.
};

// Turns a codec's errors into InputErrors. Its handlers must not return, and cannot throw either: C libraries lack
// unwind tables on some systems, such as 32-bit ARM.
class ErrorTrap {
 public:
  explicit ErrorTrap(const char* prefix) : prefix_(prefix) {}

  // Every call of the codec that can fail goes into such a `work`, which holds no object with a destructor.
  template <typename Work>
  void run(const Work& work) {
    if (setjmp(resume_) != 0) reject("{}: {}", prefix_, message_);
    work();
  }

  // For the codec's handler. It ends the current `run`.
  [[noreturn]] void raise(const char* message) {
    message_ = message;
    std::longjmp(resume_, 1);
  }

 private:
  const char* prefix_;
  std::string message_;
  std::jmp_buf resume_{};
};

StoredPicture decode_png(std::string_view file);
StoredPicture decode_jpeg(std::string_view file);

}  // namespace litefuse::cli
