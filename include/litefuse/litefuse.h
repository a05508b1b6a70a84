#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

// Runs .tflite models on a GPU.
// A bad model, array or option throws std::invalid_argument, and a device that fails throws std::runtime_error.
namespace litefuse {

enum class DataType : uint8_t {
  kFloat32,
  kFloat16,
  kInt64,
  kInt32,
  kInt16,
  kInt8,
  kUint8,
  kBool,
  kComplex64,
  kBfloat16,
  kUint16,
  kUint32,
  kUint64
};

// An input or an output. Its values are dense and row-major.
struct TensorInfo {
  std::string name;  // The name in the model's signature if there is one, else the tensor's.
  DataType type = DataType::kFloat32;
  std::vector<int64_t> shape;
  size_t bytes = 0;
  // A stored value q stands for (q - zero_point) * scale. The scale is 0 unless the whole tensor has one.
  float scale = 0;
  int64_t zero_point = 0;
  int tensor = 0;  // Its index in the subgraph, for Model::tensor.
  // Of an input: the shape that the file declares, with the batch, and with -1 for each free extent.
  std::vector<int64_t> shape_signature;

  // Whether the model declares that this input may have that shape. `resize_inputs` also tries shapes that it does not.
  bool accepts(std::span<const int64_t> wanted) const;
};

// Any tensor of the file, as the file declares it.
struct TensorDetails {
  struct SparseDimension {
    bool is_compressed = false;
    int32_t dense_size = 0;
    std::vector<int64_t> segments;
    std::vector<int64_t> indices;
  };
  struct Sparsity {
    std::vector<int32_t> traversal_order;
    std::vector<int32_t> block_map;
    std::vector<SparseDimension> dimensions;
  };

  std::string name;
  std::string type;  // As in "float32" or "int4". It may be one that litefuse does not run.
  std::vector<int64_t> shape;
  std::vector<int64_t> shape_signature;
  // One of each, or one for each entry of the quantized dimension. Blockwise quantization lists none.
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int quantized_dimension = 0;
  int64_t block_size = 0;
  std::optional<Sparsity> sparsity;
  bool is_variable = false;
  bool is_constant = false;
};

struct OpInfo {
  std::string name;
  std::vector<int> inputs;  // Indices of tensors, or -1 for an optional one that is absent.
  std::vector<int> outputs;
};

struct SignatureInfo {
  std::string key;
  int subgraph = 0;
  std::vector<std::pair<std::string, int>> inputs;  // Each a name, and the index of its tensor.
  std::vector<std::pair<std::string, int>> outputs;
};

// A tensor's value on the host.
struct TensorValue {
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;
};

struct DeviceInfo {
  std::string backend;
  int index = 0;  // Within the back end.
  std::string name;
  bool is_gpu = false;
};

// Every device that litefuse can use on this machine.
std::vector<DeviceInfo> devices();

// Where this process keeps compiled kernels and tuning from now on, in place of LITEFUSE_CACHE_DIR and the user's cache
// folder. An Android app has neither, and gives its own. Empty text brings the default back.
void set_cache_folder(const std::string& folder);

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

  // Sets the field of this name from text.
  void set(const std::string& key, const std::string& value);
};

// The device that these options choose.
DeviceInfo find_device(const Options& options);

// While it lives, long work on this thread calls `check` often: compiling, tuning, and loops that the host drives.
// An exception from `check` stops that work and reaches the caller, with the session and its state as they were.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  std::function<void()> check_;
  const std::function<void()>* outer_;
};

// A verified model. Copies share it, and any number of sessions and threads may use it.
class Model {
 public:
  static Model from_file(const std::string& path);
  static Model from_bytes(std::span<const std::byte> bytes);

  // The keys of its signatures.
  std::vector<std::string> signatures() const;
  std::vector<SignatureInfo> signature_details() const;

  // What errors call it: its path, if it has one.
  const std::string& source() const;
  int subgraph_count() const;
  int tensor_count(int subgraph) const;
  TensorDetails tensor(int subgraph, int index) const;
  // Dense and row-major. Integers of fewer than 8 bits take a byte each.
  std::vector<std::byte> constant(int subgraph, int index) const;
  std::vector<OpInfo> ops(int subgraph) const;
  // The entry of this name, such as "TFLITE_METADATA", or nothing. It lasts as long as the model.
  std::span<const std::byte> metadata(const std::string& name) const;

 private:
  friend struct ApiAccess;
  explicit Model(std::shared_ptr<const struct ModelFile> file);

  std::shared_ptr<const ModelFile> file_;
};

// An open device with one queue of work. Copies share it. The sessions on one context can pass buffers to each other,
// and one thread at a time may use any of them or of those buffers.
class DeviceContext {
 public:
  // Takes `backend` and `device` from the options.
  explicit DeviceContext(const Options& options = {});

  DeviceInfo device() const;

 private:
  friend struct ApiAccess;
  explicit DeviceContext(std::shared_ptr<class OpenDevice> device);

  std::shared_ptr<OpenDevice> device_;
};

enum class BufferKind : uint8_t {
  kDevice,  // Its contents stay on the device.
  kPinned,  // It also has page-locked host memory, which runs upload from and download into without a further copy.
};

// Memory for an input or an output, which its caller owns. It begins as zeros. Copies share it, as do the sessions
// that it is bound to.
class TensorBuffer {
 public:
  TensorBuffer(const DeviceContext& context, size_t bytes, BufferKind kind = BufferKind::kDevice);

  size_t size() const;
  BufferKind kind() const;
  // Of the first bytes. Both take effect after the runs that were started before.
  void write(std::span<const std::byte> data);
  void read(std::span<std::byte> data) const;
  // Of a pinned buffer. It stays at one address, and may be used whenever no run on the buffer is under way.
  std::span<std::byte> host_memory() const;

 private:
  friend struct ApiAccess;

  std::shared_ptr<class CallerBuffer> buffer_;
};

// A model that is compiled for a device. One thread at a time may use it.
class Session {
 public:
  explicit Session(const Model& model, const Options& options = {});
  // With a shape for each input in place of the model's own.
  Session(const Model& model, const Options& options, const std::vector<std::vector<int64_t>>& input_shapes);
  // On that context, whatever device the options name.
  Session(const DeviceContext& context, const Model& model, const Options& options = {});
  // Compiles nothing until `prepare`, so that shapes and kept tensors can be set first.
  static Session deferred(const DeviceContext& context, const Model& model, const Options& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // A session for one of the model's signatures. The two share their state, so one thread at a time may use either.
  Session signature(const std::string& key) const;
  // Likewise, but deferred. The subgraph need not have a signature.
  Session deferred_signature(const std::string& key) const;
  Session deferred_subgraph(int subgraph) const;

  Model model() const;
  int subgraph() const;
  DeviceContext context() const;
  DeviceInfo device() const;
  // In use: the reference has only "f32", and "f16" is "f32_f16" on a device without fp16 arithmetic.
  std::string precision() const;
  std::vector<TensorInfo> inputs() const;
  // A shape that depends on the data is known only after a run.
  std::vector<TensorInfo> outputs() const;
  // True if no run can change the outputs' shapes. It needs a prepared session.
  bool has_fixed_shapes() const;

  // Compiles for these shapes, unless it has recently. An input whose shape changes becomes zeros. If any does, this
  // signature's variable tensors are reset, as in LiteRT.
  void resize_inputs(const std::vector<std::vector<int64_t>>& shapes);
  // The same in parts. After a change of shape or of the kept tensors, `prepare` must come before the next run.
  void resize_input(size_t index, const std::vector<int64_t>& shape);
  void prepare();
  bool is_prepared() const;

  // `data` must have exactly the tensor's size. An input keeps its value from one run to the next.
  void set_input(size_t index, std::span<const std::byte> data);
  // Returns when the outputs are ready.
  void run();
  void get_output(size_t index, std::span<std::byte> data);
  // The memory that the device wrote the output into, which saves the copy of `get_output`. It is the caller's to keep
  // and to change, and is used again only once it is released. Null means that `get_output` must serve: on any back end
  // but CUDA, for the first few calls, and while three earlier results are held.
  std::shared_ptr<std::byte> take_output(size_t index);

  // From now on the tensor lives in the first bytes of this buffer, which must be of the session's context. Nothing
  // gives it back to the session's own memory. One buffer may be both an input and an output.
  void bind_input(size_t index, const std::optional<TensorBuffer>& buffer);
  void bind_output(size_t index, const std::optional<TensorBuffer>& buffer);
  // Queues a run, and leaves the outputs on the device. It waits only for a model that has state or steps on the host,
  // or whose run may fail.
  void start();
  // Returns when all work on the context has ended, and the pinned buffers of the outputs hold their values.
  void wait();

  // Tensors here are named by their indices in the subgraph. A kept one is not fused away, so it can be read.
  void keep_tensors(const std::vector<int>& tensors);
  bool is_kept(int tensor) const;
  // For the present input shapes.
  std::vector<int64_t> tensor_shape(int tensor) const;
  // Of an input, an output, a constant, a variable tensor or a kept tensor.
  TensorValue read_tensor(int tensor);
  void write_variable(int tensor, std::span<const std::byte> data);
  // Gives a recurrent layer's state another batch, along with the inputs. `prepare` must follow.
  void resize_variable(int tensor, const std::vector<int64_t>& shape);

  // Resets variable tensors, as LiteRT does.
  void reset_all_variables();
  // Also restores resource variables.
  void reset_state();

 private:
  friend struct ApiAccess;
  explicit Session(std::unique_ptr<class Engine> engine);

  std::unique_ptr<Engine> engine_;
};

}  // namespace litefuse
