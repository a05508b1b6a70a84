#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

// Runs .tflite models on a GPU.
// A bad model, array or option throws std::invalid_argument, and a device that fails throws std::runtime_error.
namespace litefuse {

enum class DataType : uint8_t { kFloat32, kFloat16, kInt64, kInt32, kInt16, kInt8, kUint8, kBool, kComplex64 };

// An input or an output. Its values are dense and row-major.
struct TensorInfo {
  std::string name;  // The name in the model's signature if there is one, else the tensor's.
  DataType type = DataType::kFloat32;
  std::vector<int64_t> shape;
  size_t bytes = 0;
  // A stored value q stands for (q - zero_point) * scale. The scale is 0 unless the whole tensor has one.
  float scale = 0;
  int64_t zero_point = 0;
};

struct DeviceInfo {
  std::string backend;
  int index = 0;  // Within the back end.
  std::string name;
  bool is_gpu = false;
};

// Every device that litefuse can use on this machine.
std::vector<DeviceInfo> devices();

// An empty field takes the variable of its name, as in LITEFUSE_BACKEND, and then the default.
struct Options {
  std::string backend;    // "cuda", "vulkan", "opencl", or "cpu" for the reference. By default the fastest present.
  std::string device;     // An index, or part of a name.
  std::string precision;  // "f32", the default, "f32_f16" or "f16".
  int64_t batch = 1;      // Independent runs at once: the leading 1 of each input and output becomes this.
  // For intermediate tensors: "buffer", "image_buffer", "texture_2d", "texture_3d", "texture_array" or
  // "single_texture_2d". The default depends on the device.
  std::string storage;
  // "none", the default, chooses kernels by rules. "fast" and "full" time candidates once, and store the result.
  std::string tune;
  double tune_seconds = 0;  // A budget for that search. The default is 10 for "fast", and no limit for "full".
};

// A verified model. Copies share it, and any number of sessions and threads may use it.
class Model {
 public:
  static Model from_file(const std::string& path);
  static Model from_bytes(std::span<const std::byte> bytes);

  // The keys of its signatures.
  std::vector<std::string> signatures() const;

 private:
  friend class Session;
  explicit Model(std::shared_ptr<const struct ModelFile> file);

  std::shared_ptr<const ModelFile> file_;
};

// A model that is compiled for a device. One thread at a time may use it.
class Session {
 public:
  explicit Session(const Model& model, const Options& options = {});
  // With a shape for each input in place of the model's own.
  Session(const Model& model, const Options& options, const std::vector<std::vector<int64_t>>& input_shapes);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // A session for one of the model's signatures. The two share their state, so one thread at a time may use either.
  Session signature(const std::string& key) const;

  DeviceInfo device() const;
  std::vector<TensorInfo> inputs() const;
  // A shape that depends on the data is known only after a run.
  std::vector<TensorInfo> outputs() const;

  // Compiles for these shapes, unless it has lately. An input whose shape changes becomes zeros. If any does, this
  // signature's variable tensors are reset, as in LiteRT.
  void resize_inputs(const std::vector<std::vector<int64_t>>& shapes);

  // `data` must have exactly the tensor's size. An input keeps its value from one run to the next.
  void set_input(size_t index, std::span<const std::byte> data);
  // Returns when the outputs are ready.
  void run();
  void get_output(size_t index, std::span<std::byte> data);

  // Resets variable tensors, as LiteRT does.
  void reset_all_variables();
  // Also restores resource variables.
  void reset_state();

 private:
  explicit Session(std::unique_ptr<class Engine> engine);

  std::unique_ptr<Engine> engine_;
};

}  // namespace litefuse
