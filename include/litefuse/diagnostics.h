#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "litefuse/litefuse.h"

// What the commands `devices`, `inspect`, `bench`, `profile`, `check`, `tune` and `selftest` report, as data. It
// follows the compiler, so it may change in any release. Sessions may be deferred. Text from a model is escaped for a
// terminal.
namespace litefuse::diagnostics {

struct DeviceDetails {
  DeviceInfo info;
  std::string problem;   // Why it cannot be opened.
  std::string storages;  // Empty for the reference.
  bool has_fp16_arithmetic = false;
  std::vector<std::string> probe_findings;
};

struct BackendDetails {
  std::string name;
  std::string problem;  // Why it has no devices.
  std::vector<DeviceDetails> devices;
};

// Opens each device of that back end, or of all if the name is empty.
std::vector<BackendDetails> survey(const std::string& backend);

// As in "NVIDIA H100 (cuda 0, f32)".
std::string describe_device(const Session& session);

// The bytes of each input.
using Inputs = std::vector<std::vector<std::byte>>;
// Floats are uniform in [0, 1), and 8-bit integers over their range. Others are zero, which is valid as an index too.
Inputs random_inputs(const Session& session);

// One launch of a kernel.
struct KernelLaunch {
  int kernel = 0;
  int64_t workgroups = 0;
  int threads = 0;
  int64_t shared_bytes = 0;
  double predicted_us = 0;
  std::string variant;
  std::vector<std::string> ops;  // As in "CONV_2D#3".
};

struct KernelCode {
  std::string file_name;
  std::string contents;
};

struct ProgramDetails {
  std::vector<KernelLaunch> launches;
  size_t distinct_kernels = 0;
  std::vector<KernelCode> code;
  std::vector<std::pair<std::string, int>> storages;  // How many intermediate tensors have each.
  int64_t constant_bytes = 0;
  int64_t arena_bytes = 0;
  int64_t peak_live_bytes = 0;
};

// A graph on the device, or an op on the host.
struct StepDetails {
  int subgraph = 0;
  size_t first_op = 0;
  size_t end_op = 0;
  bool is_guess = false;  // Its shapes depend on data, and the file's stand in for them.
  std::string host_op;    // As in "WHILE#3 of subgraph 2". Empty on the device.
  std::string host_task;
  std::optional<ProgramDetails> program;  // The reference has none.
};

struct InspectOptions {
  std::string target;  // A well-known device, such as "h100", to compile for in place of the session's.
  bool with_code = false;
};

// The axes of one kind that the file declares as free.
struct FreeAxes {
  std::string kind;     // "batch" or "length".
  std::string problem;  // Why each extent needs its own kernels, with the op at fault. Empty if extents share programs.
  std::vector<std::vector<int64_t>> largest_shapes;  // Of the inputs, in the range of their present extents.
};

struct Inspection {
  std::string target;  // As in "NVIDIA H100 (f32)", if one was named.
  bool has_programs = false;
  std::vector<TensorInfo> outputs;
  std::vector<StepDetails> steps;  // All that a run may take.
  std::vector<FreeAxes> free_axes;
};

Inspection inspect(const Session& session, const InspectOptions& options);

// What a prepared session has loaded.
struct LoadedDetails {
  size_t kernels = 0;  // Launches in a run, counting one iteration of each loop.
  int64_t arena_bytes = 0;
  std::string replay;  // How a run is submitted.
  std::string tune;    // The level.
  std::string tuning;  // What tuning did, in a line. Empty at the level "none".
};

LoadedDetails describe_loaded(const Session& session);
// For timing: runs to the end, and downloads nothing.
void run_on_device(Session& session);

// The device's roofline.
struct Peaks {
  double launch_us = 0;  // For one more kernel that waits for the last.
  double flops_per_us = 0;
  double bytes_per_us = 0;
  bool measured = false;  // Whether the last two are those of litefuse's own kernels, and not the hardware's.
};

struct KernelProfile {
  std::vector<std::string> ops;
  std::string variant;
  int subgraph = 0;
  int64_t launches = 1;  // In one run of the model. The figures below are for them all.
  double start_us = 0;
  double time_us = 0;
  double flops = 0;
  double bytes = 0;
  double floor_us = 0;
  std::string bound;  // What sets the floor: "launch", "compute" or "memory".

  std::string title() const;
};

struct HostProfile {
  std::string op;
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

Profile profile(Session& session, const Inputs& inputs);

struct CheckResult {
  double tolerance = 0;
  size_t compared = 0;  // None on the reference.
  size_t identical = 0;
  double worst_error = 0;
  std::string problem;  // Describes the first tensor that is wrong, if any is.
};

// Runs the kernels one by one, and compares each tensor that they store with the CPU reference's. A tensor is wrong if
// its relative L2 error is above the tolerance, which by default follows the precision.
CheckResult check(const Session& session, const Inputs& inputs, std::optional<double> tolerance);

struct TuneOptions {
  std::string import_from;  // Paths, or empty.
  std::string export_to;
};

struct TunedGraph {
  std::string tuning;  // What tuning did, in a line.
  size_t kernels = 0;
  std::string level;  // That now takes the result.
};

// Tunes each graph at the session's level, or fully if that is "none", and stores the results.
std::vector<TunedGraph> tune(const Session& session, const TuneOptions& options);

// What a bug report needs to say of the system and of the device that the options choose, as labels and their texts.
std::vector<std::pair<std::string, std::string>> describe_system(const Options& options);

struct SelftestOptions {
  std::string cases;    // Part of their names.
  double seconds = 60;  // No case begins after them.
  // If set, the cases run one at a time, and this is called before each with its name and its options.
  std::function<void(const std::string&)> announce;
};

struct SelftestResult {
  struct Failure {
    std::string name;
    std::string problem;  // With the case's options, and its kernels on further lines.
  };

  size_t cases = 0;
  size_t passed = 0;  // Those that neither passed nor failed were left out for time.
  std::vector<Failure> failures;
  double seconds = 0;
};

// Compares built-in cases on the device with the CPU reference. Each takes a precision and a storage at random, unless
// the options name one, and always the same.
SelftestResult selftest(const Options& options, const SelftestOptions& selection);

}  // namespace litefuse::diagnostics
