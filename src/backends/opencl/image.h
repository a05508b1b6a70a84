#pragma once

#include <array>

#include "backends/opencl/queue.h"
#include "device/device.h"

namespace litefuse::opencl {

class Image final : public Buffer {
 public:
  Image(CommandQueue& queue, const ImageFormat& format);

  void write(std::span<const std::byte> bytes) override;
  void read(std::span<std::byte> bytes) override;
  cl_mem handle() const { return image_.get(); }

 private:
  CommandQueue& queue_;
  ImageFormat format_;
  std::array<size_t, 3> region_;
  Owned<cl_mem> texels_;  // The buffer behind an image buffer.
  Owned<cl_mem> image_;
};

}  // namespace litefuse::opencl
