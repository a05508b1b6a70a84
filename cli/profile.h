#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/peaks.h"

// All text here is printable UTF-8, but may come from the model.
namespace litefuse::cli {

struct KernelProfile {
  std::vector<std::string> ops;  // As in "CONV_2D#3".
  std::string variant;
  int subgraph = 0;
  int64_t launches = 1;  // In one run of the model. The figures below are for them all.
  double start_us = 0;
  double time_us = 0;
  double flops = 0;
  double bytes = 0;
  double floor_us = 0;
  std::string_view bound;  // What sets the floor: "launch", "compute" or "memory".

  std::string title() const;
};

struct HostProfile {
  std::string op;  // As in "WHILE#3 of subgraph 2".
  std::string task;
  int64_t times = 0;

  std::string title() const;
};

struct Profile {
  std::string model;
  std::string device;
  Peaks peaks;
  double upload_us = 0;
  double download_us = 0;
  double kernels_us = 0;
  double latency_us = 0;
  std::vector<KernelProfile> kernels;
  std::vector<HostProfile> host;
};

std::string describe(const Peaks& peaks);

// One page that needs no script and no other file.
std::string profile_page(const Profile& profile);

}  // namespace litefuse::cli
