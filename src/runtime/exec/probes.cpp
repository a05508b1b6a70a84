#include "runtime/exec/probes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>
#include <random>
#include <span>

#include "base/half.h"
#include "ir/builder.h"
#include "print/print.h"
#include "runtime/exec/kernel_loader.h"

// All probes are one kernel, since compiling is most of their cost. Its operands come from a buffer, so that no
// compiler can fold them, and the host judges its results.
namespace litefuse {
namespace {

using enum ElementType;
using ir::Index;
using ir::Value;

constexpr int64_t kSamples = 256;
constexpr int64_t kSampleLanes = 4;  // Operands: a, b, -(a * b) and a special value. Results: a / b, fma, min and max.
constexpr int64_t kIterations = 70000;  // Mesa's CPU drivers leave every loop once a thread has made 65,535.
constexpr int64_t kMmaSumLength = 256;  // 256 products of 8-bit values come near 2^24.
constexpr int64_t kMaxTile = 256;       // Elements of an MMA operand or result.

struct Operands {
  std::array<std::array<float, kSampleLanes>, kSamples> samples;
  std::array<float, kMaxTile> left;   // [m, k]
  std::array<float, kMaxTile> right;  // [n, k]
  std::array<int32_t, 4> loop_step;
};

struct Results {
  std::array<std::array<float, kSampleLanes>, kSamples> samples;
  std::array<std::array<uint16_t, kSampleLanes>, kSamples> fp16s;  // The operands, stored as fp16.
  std::array<std::array<float, kMaxTile>, 2> sums;                 // After one MMA, and after kMmaSumLength.
  std::array<int32_t, kSamples> dots;                              // Of the bytes of a and b.
  std::array<int32_t, 4> iterations;
  std::array<float, kSamples> shuffled;  // The first operand of the thread at the other end of the subgroup.
  std::array<std::array<uint16_t, kSampleLanes>, kSamples> texels;  // The operands, read back from an fp16 image.
};

MmaShape shape_of(const Target& target) { return target.matrix.value_or(MmaShape{}); }
bool has_images(const Target& target) { return target.image_support(Storage::kTexture2d) != nullptr; }

Operands make_operands(const Target& target) {
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): cached results are judged against the same operands.
  const auto between = [&](int lowest, int highest) {
    return static_cast<float>(lowest + static_cast<int>(random() % (highest - lowest + 1)));
  };
  Operands operands{.loop_step = {1}};
  for (int64_t i = 0; i < kSamples; ++i) {
    const float a = between(1 << 23, 1 << 24) * 0x1p-20F;
    const float b = i % 8 == 0 ? a : between(1 << 23, 1 << 24) * -0x1p-23F;
    // Ties between two fp16 values round to the even one.
    operands.samples.at(i) = {a, b, -(a * b), i % 2 == 0 ? NAN : between(2048, 4095)};
  }
  // Large sums need all 24 bits, and small ones show an error in the last place.
  const int64_t k = shape_of(target).k;
  for (std::array<float, kMaxTile>* matrix : {&operands.left, &operands.right}) {
    for (int64_t i = 0; i < kMaxTile; ++i) {
      const int64_t kind = i / k % 4;
      matrix->at(i) = kind == 0 ? between(240, 255) : kind == 1 ? between(-255, 255) : between(-8, 8);
    }
  }
  return operands;
}

class ProbeKernel {
 public:
  explicit ProbeKernel(const Target& target)
      : target_(target),
        k_("probe", std::max(target.subgroup_size, 1), 1),
        operands_(k_.add_parameter({})),
        results_(k_.add_parameter({.written = true})) {}

  ir::Kernel generate() {
    k_.await_inputs();
    probe_scalars();
    if (target_.matrix) probe_mma(*target_.matrix);
    probe_loop();
    return k_.finish(target_.subgroup_size);
  }

 private:
  void for_each(int64_t count, const std::function<void(const Index&)>& body) {
    k_.loop(count / k_.threads(), 1, [&](const Index& pass) { body(pass * k_.threads() + k_.thread_id()); });
  }

  void probe_scalars() {
    const ir::Memory samples = k_.global(operands_, offsetof(Operands, samples), kF32);
    std::optional<ir::Memory> image;
    if (has_images(target_))
      image = k_.global(k_.add_parameter({.written = true, .storage = Storage::kTexture2d}), 0, kF16);
    for_each(kSamples, [&](const Index& i) {
      ir::Values in;
      for (int64_t lane = 0; lane < kSampleLanes; ++lane) in.push_back(k_.load(samples, i * kSampleLanes + lane));
      k_.store(k_.global(results_, offsetof(Results, samples), kF32), i * kSampleLanes,
               ir::Values{in[0] / in[1], fma(in[0], in[1], in[2]), min(in[0], in[3]), max(in[3], 0.0F)});
      k_.store(k_.global(results_, offsetof(Results, fp16s), kF16), i * kSampleLanes, in);
      if (target_.subgroup_size > 1) {
        k_.store(k_.global(results_, offsetof(Results, shuffled), kF32), i,
                 ir::Values{k_.shuffle_xor(in[0], target_.subgroup_size - 1)});
      }
      if (target_.int8_dot) {
        const Value dot = apply(ir::Op::kDot4, {bitcast(in[0], kI32), bitcast(in[1], kI32), Value::integer(0)});
        k_.store(k_.global(results_, offsetof(Results, dots), kI32), i, ir::Values{dot});
      }
      if (image) k_.write_image(*image, std::vector<Index>{i, 0}, in);
    });
  }

  void probe_mma(const MmaShape& shape) {
    const ir::Memory tiles = k_.shared(0, 2 * kMaxTile * byte_size(kF16), kF16);
    const ir::Memory scratch = k_.shared(2 * kMaxTile * byte_size(kF16), 2 * kMaxTile * byte_size(kF32), kF32);
    const ir::Memory matrices = k_.global(operands_, offsetof(Operands, left), kF32);
    for_each(kMaxTile, [&](const Index& i) {
      k_.store(tiles, i * 2, ir::Values{k_.load(matrices, i * 2), k_.load(matrices, i * 2 + 1)});
    });
    k_.barrier();
    const Index lane = k_.thread_id();
    const Value left = shape.known_lanes
                           ? k_.matrix_load_rows(ir::Fragment::kLeft, tiles, lane % 16 * shape.k + lane / 16 * 8, false)
                           : k_.matrix_load(ir::Fragment::kLeft, tiles, 0, shape.k, false);
    const Value right =
        shape.known_lanes
            ? k_.matrix_load_rows(ir::Fragment::kRight, tiles, lane % 8 * shape.k + lane % 16 / 8 * 8 + kMaxTile, false)
            : k_.matrix_load(ir::Fragment::kRight, tiles, kMaxTile, shape.k, true);
    const auto store = [&](int64_t first, const Value& sums) {
      if (!shape.known_lanes) return k_.matrix_store(scratch, first, shape.n, sums);
      for (int i = 0; i < 4; ++i)
        k_.store(scratch, (lane / 4 + i / 2 * 8L) * shape.n + lane % 4 * 2 + i % 2 + first,
                 ir::Values{k_.matrix_element(sums, i)});
    };
    ir::Values sums = {k_.mma(left, right, k_.matrix_zero())};
    store(0, sums[0]);
    k_.loop(kMmaSumLength / shape.k - 1, 1, sums, [&](const Index&) { sums[0] = k_.mma(left, right, sums[0]); });
    store(kMaxTile, sums[0]);
    k_.barrier();
    for_each(2 * kMaxTile, [&](const Index& i) {
      k_.store(k_.global(results_, offsetof(Results, sums), kF32), i, ir::Values{k_.load(scratch, i)});
    });
  }

  // It comes last, as no loop runs after it on a device that fails it.
  void probe_loop() {
    const Value step = k_.let(k_.load(k_.global(operands_, offsetof(Operands, loop_step), kI32), 0));
    ir::Values count = {Value::integer(0)};
    k_.loop(kIterations, 1, count, [&](const Index&) { count[0] = count[0] + step; });
    k_.when(k_.thread_id() < 1, [&] { k_.store(k_.global(results_, offsetof(Results, iterations), kI32), 0, count); });
  }

  const Target& target_;
  ir::KernelBuilder k_;
  int operands_;
  int results_;
};

Results run(Device& device, const ir::Kernel& kernel, const Operands& operands) {
  const std::unique_ptr<LoadedKernel> loaded = KernelLoader(device, "").load(kernel);
  const std::unique_ptr<Buffer> input = device.allocate(sizeof(Operands), BufferUse::kResident);
  const std::unique_ptr<Buffer> output = device.allocate(sizeof(Results), BufferUse::kResident);
  Results results{};
  input->write(std::as_bytes(std::span(&operands, 1)));
  output->write(std::as_bytes(std::span(&results, 1)));
  Launch launch{loaded.get(), 1, {{input.get(), 0, sizeof(Operands)}, {output.get(), 0, sizeof(Results)}}};
  std::unique_ptr<Buffer> image;
  if (has_images(device.target())) {
    image = device.allocate_image({.storage = Storage::kTexture2d, .element = kF16, .extent = {kSamples, 1, 1}});
    launch.bindings.push_back({image.get(), 0, sizeof(results.texels)});
  }
  const std::unique_ptr<Recording> recording = device.record({&launch, 1});
  recording->submit();
  output->read(std::as_writable_bytes(std::span(&results, 1)));
  if (image) image->read(std::as_writable_bytes(std::span(results.texels)));
  return results;
}

Results recall_or_run(Device& device, const Operands& operands, const std::string& cache_folder) {
  // Never destroyed, since static objects may still open a device.
  static auto& remembered = *new std::map<std::string, Results>;
  static std::mutex mutex;
  const ir::Kernel kernel = ProbeKernel(device.target()).generate();
  const std::string_view operand_bytes(reinterpret_cast<const char*>(&operands), sizeof(operands));
  const std::string key = fmt::format("probes {}\n{}\n{}", digest(operand_bytes), device.driver_identity(),
                                      print_kernel(kernel, device.target()));
  const std::scoped_lock lock(mutex);
  if (const auto found = remembered.find(cache_folder + key); found != remembered.end()) return found->second;
  const KernelCache cache(cache_folder);
  Results results{};
  if (const std::optional<std::string> stored = cache.find(key); stored && stored->size() == sizeof(results)) {
    std::memcpy(&results, stored->data(), sizeof(results));
  } else {
    results = run(device, kernel, operands);
    cache.store(key, std::string(reinterpret_cast<const char*>(&results), sizeof(results)));
  }
  return remembered[cache_folder + key] = results;
}

void judge_scalars(const Operands& operands, const Results& results, Target& target) {
  Arithmetic& found = target.arithmetic;
  for (int64_t i = 0; i < kSamples; ++i) {
    const auto [a, b, product, special] = operands.samples.at(i);
    const auto [quotient, rest, lesser, greater] = results.samples.at(i);
    found.rounded_division &= quotient == a / b;
    found.fused_multiply_add &= rest == std::fma(a, b, product);
    found.min_max_keep_nan &= !std::isnan(special) || (std::isnan(lesser) && std::isnan(greater));
    const auto left = std::bit_cast<std::array<uint8_t, 4>>(a);
    const auto right = std::bit_cast<std::array<int8_t, 4>>(b);
    target.int8_dot &= results.dots.at(i) == std::inner_product(left.begin(), left.end(), right.begin(), 0);
    for (int64_t lane = 0; lane < kSampleLanes; ++lane) {
      const float value = operands.samples.at(i).at(lane);
      if (std::isnan(value)) continue;
      found.rounded_halves &= results.fp16s.at(i).at(lane) == float_to_half(value);
      found.rounded_texels &= !has_images(target) || results.texels.at(i).at(lane) == float_to_half(value);
    }
  }
}

void judge_mma(const Operands& operands, const Results& results, const MmaShape& shape, Arithmetic& found) {
  constexpr double kFloatError = 1e-5;  // Relative to the sum of the terms' magnitudes.
  for (int i = 0; i < shape.m * shape.n; ++i) {
    double sum = 0;
    double magnitude = 0;
    for (int k = 0; k < shape.k; ++k) {
      const double term =
          double{operands.left.at(i / shape.n * shape.k + k)} * operands.right.at(i % shape.n * shape.k + k);
      sum += term;
      magnitude += std::abs(term);
    }
    for (size_t which = 0; which < results.sums.size(); ++which) {
      const double steps = which == 0 ? 1 : static_cast<double>(kMmaSumLength) / shape.k;
      const double error = std::abs(results.sums.at(which).at(i) - steps * sum);
      found.integer_mma_sums &= error == 0;
      found.float_mma_sums &= error <= kFloatError * steps * magnitude;
    }
  }
}

// WebGPU does not promise that a subgroup's lanes are neighbouring threads, as kernels assume.
void judge_shuffles(const Operands& operands, const Results& results, Target& target) {
  for (int64_t i = 0; i < kSamples && target.subgroup_size > 1; ++i) {
    if (results.shuffled.at(i) == operands.samples.at(i ^ (target.subgroup_size - 1))[0]) continue;
    target.subgroup_size = 0;
    target.matrix.reset();
  }
}

Target judge(Target target, const Operands& operands, const Results& results) {
  judge_scalars(operands, results, target);
  judge_shuffles(operands, results, target);
  if (target.matrix) judge_mma(operands, results, *target.matrix, target.arithmetic);
  if (results.iterations[0] <= 0) fail("{} does not run kernels: a test kernel left no result", target.name);
  if (results.iterations[0] < kIterations) target.max_loop_iterations = results.iterations[0];
  return target;
}

}  // namespace

ProbeLaunch prepare_probe(const Target& target) {
  return {ProbeKernel(target).generate(), Bytes::of(std::vector{make_operands(target)}), sizeof(Results)};
}

Target judge_probe(const Target& target, std::span<const std::byte> output) {
  Results results{};
  ensure(output.size() == sizeof(results), "the probe's output has the wrong size");
  std::memcpy(&results, output.data(), sizeof(results));
  return judge(target, make_operands(target), results);
}

Target probe(Device& device, const std::string& cache_folder) {
  Target target = device.target();
  const Operands operands = make_operands(target);
  try {
    return judge(target, operands, recall_or_run(device, operands, cache_folder));
  } catch (const KernelRefused&) {
    // A driver that refuses the probe kernel can only be refusing its MMA instructions.
    if (!target.matrix) throw;
    target.matrix.reset();
    target.arithmetic.float_mma_sums = target.arithmetic.integer_mma_sums = false;
    device.set_target(target);
    return probe(device, cache_folder);
  }
}

std::vector<std::string> describe_findings(const Target& target) {
  const Arithmetic& found = target.arithmetic;
  std::vector<std::string> findings;
  const auto unless = [&](bool passed, const std::string& text) {
    if (!passed) findings.push_back(text);
  };
  unless(found.float_mma_sums, "tensor cores do not sum in float, and are not used");
  unless(found.integer_mma_sums || !found.float_mma_sums,
         "tensor cores do not sum integers exactly, and quantized models do without them");
  unless(found.rounded_division, "division is not correctly rounded, and is corrected");
  unless(found.fused_multiply_add, "multiply-add is not fused, so FLOOR_DIV works on integers");
  unless(found.rounded_halves, "conversions to fp16 do not round to nearest, so values are rounded first");
  unless(found.rounded_texels, "writes to fp16 images do not round to nearest, so values are rounded first");
  unless(found.min_max_keep_nan, "min and max drop NaN, so kernels test for it");
  unless(target.max_loop_iterations == 0,
         fmt::format("long loops end early, so a thread stays within {} iterations", target.max_loop_iterations));
  return findings;
}

}  // namespace litefuse
