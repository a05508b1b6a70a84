#pragma once

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "commands.h"

namespace litefuse::cli {

struct BenchTimes {
  double first_result_ms = 0;
  double read_ms = 0;
  double driver_start_ms = 0;
  size_t runs = 0;
  double latency_us = 0;
  double end_to_end_us = 0;
};

// The fields that `bench --json` gives for every model.
inline nlohmann::ordered_json bench_json(const Request& request, const DeviceInfo& device, std::string_view precision,
                                         const diagnostics::LoadedDetails& loaded, const BenchTimes& times) {
  return {
      {"model", printable(request.model)},
      {"device", printable(device.name)},
      {"backend", device.backend},
      {"precision", precision},
      {"batch", request.options.batch},
      {"tune", loaded.tune},
      {"tuning", loaded.tuning},
      {"kernels", loaded.kernels},
      {"replay", loaded.replay},
      {"arena_bytes", loaded.arena_bytes},
      {"first_result_ms", times.first_result_ms},
      {"read_ms", times.read_ms},
      {"driver_start_ms", times.driver_start_ms},
      {"runs", times.runs},
      {"latency_us", times.latency_us},
      {"end_to_end_us", times.end_to_end_us},
  };
}

}  // namespace litefuse::cli
