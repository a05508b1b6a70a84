#include "emulator/faulty_device.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "emulator/emulator.h"
#include "emulator/host_compiler.h"
#include "fake_metal/fake_metal.h"
#include "target/named_targets.h"

namespace litefuse::emulator {
namespace {

constexpr auto kKnownFaults = std::to_array<Faults>({
    {.name = "fp16_sums", .sums = MmaSums::kHalf},
    {.name = "ones_complement_sums", .sums = MmaSums::kOnesComplement},
    {.name = "reciprocal_division", .divides_by_reciprocal = true},
    {.name = "no_fma", .splits_fma = true},
    {.name = "truncated_texels", .truncates_texels = true},
    {.name = "dropped_nan", .drops_nan = true},
    {.name = "no_int64", .lacks_int64 = true},
    {.name = "8_buffers", .max_buffers = 8},
    {.name = "4_written_images", .max_written_images = 4},
    {.name = "32_threads", .max_threads = 32},
});

std::unique_ptr<Device> open_host(const Faults& faults) {
  if (faults.truncates_texels || faults.max_written_images > 0)
    return fake_metal::find_devices({fake_metal::Gpu{}}).at(0).open();
  return open(named_target("a100"), faults.sums);
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

// As a driver's compiler would, it changes the kernel's text.
class FaultyDevice final : public Device {
 public:
  FaultyDevice(std::unique_ptr<Device> host, const Faults& faults)
      : Device(host->target()), host_(std::move(host)), faults_(faults) {
    Target reported = target();
    reported.int64 = !faults.lacks_int64;
    if (faults.max_buffers > 0) reported.max_buffers = faults.max_buffers;
    if (faults.max_written_images > 0) reported.max_written_images = faults.max_written_images;
    reported.name += fmt::format(" with {}", faults.name);
    set_target(reported);
  }

  // Faults that leave the text alone share their binaries.
  std::string compiler_identity() const override {
    const bool edits =
        faults_.divides_by_reciprocal || faults_.splits_fma || faults_.truncates_texels || faults_.drops_nan;
    return edits && !host_->compiler_identity().empty() ? driver_identity() : host_->compiler_identity();
  }
  std::string driver_identity() const override { return faults_.name + host_compiler_identity(); }
  std::unique_ptr<Buffer> allocate(int64_t bytes, BufferUse use) override { return host_->allocate(bytes, use); }
  std::unique_ptr<Buffer> allocate_image(const ImageFormat& format) override { return host_->allocate_image(format); }
  std::string compile(const KernelSource& source) const override { return host_->compile(miscompiled(source)); }
  std::unique_ptr<LoadedKernel> load(const KernelSource& source, const std::string& binary) override {
    check_limits(source);
    return host_->load(miscompiled(source), binary);
  }
  std::unique_ptr<Recording> record(std::span<const Launch> launches) override { return host_->record(launches); }
  void wait() override { host_->wait(); }

 private:
  void check_limits(const KernelSource& source) const {
    const auto buffers = std::ranges::count(source.parameters, Storage::kBuffer, &ir::Parameter::storage);
    const auto written = std::ranges::count_if(source.parameters, [](const ir::Parameter& parameter) {
      return parameter.written && parameter.storage != Storage::kBuffer;
    });
    if (faults_.max_buffers > 0 && buffers > faults_.max_buffers) fail("{} binds {} buffers", source.name, buffers);
    if (faults_.max_written_images > 0 && written > faults_.max_written_images)
      fail("{} writes {} images", source.name, written);
    if (faults_.lacks_int64 && source.text.find("long long", source.text.find("__global__")) != std::string::npos)
      fail("{} has 64-bit integers", source.name);
    if (faults_.max_threads > 0 && source.threads > faults_.max_threads)
      throw KernelRefused("too many threads", source);
  }

  KernelSource miscompiled(KernelSource source) const {
    std::istringstream lines(std::exchange(source.text, {}));
    for (std::string line; std::getline(lines, line); source.text += line + '\n') {
      if (faults_.divides_by_reciprocal && line.find("const float ") != std::string::npos &&
          line.find(" / ") != std::string::npos) {
        replace_all(line, " / ", " * (1.0f / ");
        replace_all(line, ";", ");");
      }
      if (faults_.splits_fma) replace_all(line, "fmaf(", "split_fma(");
      if (faults_.drops_nan) {
        replace_all(line, "= min_nan(", "= __builtin_fminf(");
        replace_all(line, "= max_nan(", "= __builtin_fmaxf(");
      }
      if (faults_.truncates_texels && line.find(".write(") != std::string::npos)
        replace_all(line, "(half)", "(half)(float)(Truncated)");
    }
    return source;
  }

  std::unique_ptr<Device> host_;
  Faults faults_;
};

}  // namespace

std::span<const Faults> known_faults() { return kKnownFaults; }

std::unique_ptr<Device> open_faulty(const Faults& faults) {
  return std::make_unique<FaultyDevice>(open_host(faults), faults);
}

Target healthy_target(const Faults& faults) { return open_host(faults)->target(); }

}  // namespace litefuse::emulator
