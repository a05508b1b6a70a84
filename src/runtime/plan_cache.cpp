#include "runtime/plan_cache.h"

#include <algorithm>
#include <utility>

namespace litefuse {
namespace {

constexpr size_t kMaxOwningPlans = 8;  // Each holds its own arena on the device.
// The others hold only shapes and parameters, on the host.
constexpr size_t kMaxSharingPlans = 512;
constexpr size_t kMaxParameterBytes = size_t{64} << 20U;
constexpr int64_t kWindowPerRun = 8;

bool same_shapes(const std::vector<IoTensor>& a, const std::vector<IoTensor>& b) {
  return std::ranges::equal(a, b, {}, &IoTensor::shape, &IoTensor::shape);
}

// Inputs whose shape changed become zeros.
void carry_inputs(const Plan& from, const Plan& to) {
  for (size_t i = 0; i < to.inputs().size(); ++i) {
    const size_t bytes = to.inputs()[i].bytes();
    if (from.inputs()[i].shape != to.inputs()[i].shape) {
      to.input_buffer(i).write(std::vector<std::byte>(bytes));
    } else if (&to.input_buffer(i) != &from.input_buffer(i)) {
      to.input_buffer(i).copy_from(from.input_buffer(i), bytes);
    }
  }
}

}  // namespace

// The reference compiles nothing, a tuned kernel is tuned for its shape, and a kept constant has no buffer to pad.
bool PlanCache::add_shared(Instance& instance, const LowerOptions& options, const std::vector<IoTensor>& inputs,
                           const std::vector<IoTensor>& outputs) {
  if (are_stale_ || instance.device->device() == nullptr || instance.settings.tune != Tune::kNone ||
      !options.kept.empty())
    return false;
  try {
    std::shared_ptr<ShapeRange> range = ranges_.find(instance, options);
    if (!range) return false;
    plans_.emplace_back(instance, range->options_for(options.input_shapes), inputs, outputs, range);
    return true;
  } catch (const InputError&) {
    // Padding could reach a result, or the model does not take these shapes, which the exact plan then reports.
    return false;
  } catch (const RunError&) {
    // The exact plan needs less of the device.
    return false;
  }
}

void PlanCache::add_exact(Instance& instance, const LowerOptions& options, const std::vector<IoTensor>& inputs,
                          const std::vector<IoTensor>& outputs) {
  const auto load = [&] { plans_.emplace_back(instance, options, inputs, outputs); };
  try {
    instance.file->blaming_file(load);
  } catch (const RunError&) {
    // The plans for earlier shapes may hold the memory that this one lacks.
    if (plans_.size() < 2) throw;
    plans_.erase(std::next(plans_.begin()), plans_.end());
    ranges_.drop_ranges();
    instance.file->blaming_file(load);
  }
}

void PlanCache::switch_to(Plans::iterator plan) {
  if (plan == plans_.begin()) return;
  carry_inputs(current(), *plan);
  current().yield_buffers();
  plans_.splice(plans_.begin(), plans_, plan);
}

void PlanCache::evict() {
  size_t owning = 0;
  size_t sharing = 0;
  size_t parameter_bytes = 0;
  plans_.remove_if([&](const Plan& plan) {
    parameter_bytes += plan.parameter_bytes();
    const bool is_excess = plan.owns_programs() ? ++owning > kMaxOwningPlans : ++sharing > kMaxSharingPlans;
    const bool lost_its_place =
        plan.range() != nullptr && (parameter_bytes > kMaxParameterBytes || !ranges_.holds(plan.range()));
    return &plan != &current() && (are_stale_ || is_excess || lost_its_place);
  });
}

bool PlanCache::choose(Instance& instance, const LowerOptions& options, const std::vector<IoTensor>& inputs,
                       const std::vector<IoTensor>& outputs) {
  const Plan* before = is_empty() ? nullptr : &current();
  auto wanted =
      std::ranges::find_if(plans_, [&](const Plan& plan) { return !are_stale_ && same_shapes(plan.inputs(), inputs); });
  const bool is_new = wanted == plans_.end();
  if (is_new) {
    if (!add_shared(instance, options, inputs, outputs)) add_exact(instance, options, inputs, outputs);
    wanted = std::prev(plans_.end());
  }
  const bool is_another = &*wanted != before;
  switch_to(wanted);
  if (are_stale_) ranges_ = {};
  if (is_new) evict();
  are_stale_ = false;
  return is_another;
}

void PlanCache::note_run(Instance& instance) {
  if (!ranges_.has_first_run()) ranges_.note_first_run(current().options().input_shapes);
  if (current().range() == nullptr) return;
  const bool has_earned = current().count_run() > runs_to_earn_;
  if (has_earned || ++runs_in_window_ == kWindowPerRun * runs_to_earn_) {
    runs_in_window_ = 0;
    for (Plan& plan : plans_) plan.forget_runs();
  }
  if (!has_earned) return;
  runs_to_earn_ *= 2;
  LowerOptions options = current().options();
  options.keeps_structure = false;
  try {
    plans_.emplace_back(instance, options, current().inputs(), current().outputs());
  } catch (const RunError&) {
    return;  // The shared programs still serve.
  } catch (const InputError&) {
    return;
  }
  switch_to(std::prev(plans_.end()));
  plans_.erase(std::next(plans_.begin()));
  evict();
}

}  // namespace litefuse
