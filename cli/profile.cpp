#include "profile.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "commands.h"

namespace litefuse::cli {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const KernelProfile& kernel) {
  return {{"ops", kernel.ops},     {"variant", kernel.variant},   {"time_us", kernel.time_us},
          {"flops", kernel.flops}, {"bytes", kernel.bytes},       {"floor_us", kernel.floor_us},
          {"bound", kernel.bound}, {"subgraph", kernel.subgraph}, {"launches", kernel.launches}};
}

Json to_json(const Profile& profile) {
  Json kernels = Json::array();
  for (const KernelProfile& kernel : profile.kernels) kernels.push_back(to_json(kernel));
  Json host = Json::array();
  for (const HostProfile& step : profile.host)
    host.push_back({{"op", step.op}, {"task", step.task}, {"times", step.times}});
  const Json peaks = {{"launch_us", profile.peaks.launch_us},
                      {"flops_per_second", profile.peaks.flops_per_us * 1e6},
                      {"bytes_per_second", profile.peaks.bytes_per_us * 1e6},
                      {"measured", profile.peaks.measured}};
  return {{"model", profile.model},
          {"device", profile.device},
          {"peaks", peaks},
          {"latency_us", profile.latency_us},
          {"upload_us", profile.upload_us},
          {"download_us", profile.download_us},
          {"kernels_us", profile.kernels_us},
          {"kernels", kernels},
          {"host", host}};
}

// Chrome's trace event format, which Perfetto reads.
Json to_trace(const Profile& profile) {
  constexpr int kKernelTrack = 1;
  constexpr int kCopyTrack = 2;
  Json events = Json::array();
  const auto add_name = [&](const char* kind, int track, const std::string& text) {
    events.push_back({{"ph", "M"}, {"name", kind}, {"pid", 1}, {"tid", track}, {"args", {{"name", text}}}});
  };
  const auto add_slice = [&](const std::string& title, int track, double start, double time, const Json& details) {
    events.push_back(
        {{"ph", "X"}, {"name", title}, {"pid", 1}, {"tid", track}, {"ts", start}, {"dur", time}, {"args", details}});
  };
  add_name("process_name", kKernelTrack, profile.device);
  add_name("thread_name", kKernelTrack, "Kernels");
  add_name("thread_name", kCopyTrack, "Copies");
  add_slice("Upload", kCopyTrack, 0, profile.upload_us, Json::object());
  for (const KernelProfile& kernel : profile.kernels) {
    add_slice(kernel.title(), kKernelTrack, profile.upload_us + kernel.start_us, kernel.time_us, to_json(kernel));
  }
  add_slice("Download", kCopyTrack, profile.upload_us + profile.kernels_us, profile.download_us, Json::object());
  return {{"displayTimeUnit", "ns"}, {"traceEvents", events}};
}

void print(const Profile& profile) {
  fmt::print("Device   {}\nPeaks    {}\n\n", profile.device, describe(profile.peaks));
  fmt::print("kernel        us  share     MFLOP        KB  floor us  bound    x floor  ops; variant\n");
  double floor_us = 0;
  for (size_t i = 0; i < profile.kernels.size(); ++i) {
    const KernelProfile& kernel = profile.kernels[i];
    floor_us += kernel.floor_us;
    fmt::print("{:6} {:9.2f} {:5.1f}% {:9.2f} {:9.1f} {:9.2f}  {:8} {:7.1f}  {}; {}\n", i, kernel.time_us,
               100 * kernel.time_us / profile.kernels_us, kernel.flops / 1e6, kernel.bytes / 1e3, kernel.floor_us,
               kernel.bound, kernel.time_us / kernel.floor_us, kernel.title(), kernel.variant);
  }
  fmt::print("\nKernels  {:.1f} us in all, over floors of {:.1f} us\n", profile.kernels_us, floor_us);
  if (profile.host.empty()) fmt::print("Host     nothing\n");
  for (const HostProfile& step : profile.host) fmt::print("Host     {}\n", step.title());
  fmt::print("Latency  {:.1f} us, as the host sees it\n", profile.latency_us);
  fmt::print("Copies   {:.1f} us to the device, and {:.1f} us back\n", profile.upload_us, profile.download_us);
}

}  // namespace

std::string describe(const Peaks& peaks) {
  return fmt::format("{:.2f} us a launch; {:.3g} TFLOP/s and {:.0f} GB/s, {}", peaks.launch_us,
                     peaks.flops_per_us / 1e6, peaks.bytes_per_us / 1e3,
                     peaks.measured ? "the best that litefuse reached" : "the hardware's");
}

void profile(const Request& request) {
  protect(request.model, request.trace);
  protect(request.model, request.html);
  if (!request.trace.empty() && request.trace == request.html) reject("--trace and --html name the same file");
  Session session = open_session(request);
  const Profile measured = diagnostics::profile(session, given_or_random_inputs(request, session));
  if (request.json) {
    fmt::print("{}\n", to_json(measured).dump());
  } else {
    print(measured);
  }
  if (!request.trace.empty()) replace_file(request.trace, to_trace(measured).dump());
  if (!request.html.empty()) replace_file(request.html, profile_page(measured));
}

}  // namespace litefuse::cli
