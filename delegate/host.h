#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

// The layouts of LiteRT's C interface for delegates. Its structs only grow at the end, so those that the host owns
// and that are never in an array are declared as far as they are used.
namespace litefuse::host {

enum class Status : int32_t { kOk = 0, kError = 1 };

// The elements follow the count.
template <typename T>
struct Array {
  int32_t size;
};

template <typename T>
std::span<const T> elements(const Array<T>* array) {
  if (array == nullptr) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<size_t>(array->size)};
}

using Ints = Array<int32_t>;

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

// From malloc, as the host may take it over.
template <typename Range>
std::unique_ptr<Ints, Free> make_ints(const Range& values) {
  auto* words = static_cast<int32_t*>(std::malloc((values.size() + 1) * sizeof(int32_t)));
  if (words == nullptr) throw std::bad_alloc();
  words[0] = static_cast<int32_t>(values.size());
  for (size_t i = 0; i < values.size(); ++i) words[i + 1] = static_cast<int32_t>(values[i]);
  return std::unique_ptr<Ints, Free>(reinterpret_cast<Ints*>(words));
}

constexpr int32_t kReadOnlyAllocation = 1;
constexpr int32_t kNoQuantization = 0;
constexpr int32_t kAffineQuantization = 1;
constexpr int32_t kBlockwiseQuantization = 2;
constexpr int32_t kCustomOp = 32;
constexpr int32_t kDelegateOp = 51;
constexpr int64_t kAllowDynamicTensors = 1;

struct AffineQuantization {
  Array<float>* scales;
  Ints* zero_points;
  int32_t axis;
};

// The scales and the zero points are tensors. -1 is none.
struct BlockwiseQuantization {
  int32_t scales;
  int32_t zero_points;
  int32_t block_size;
};

struct CompositeParameters {
  const char* name;
  int32_t subgraph;
};

struct SparseDimension {
  int32_t is_compressed;
  int32_t dense_size;
  Ints* segments;
  Ints* indices;
};

struct Sparsity {
  Ints* traversal_order;
  Ints* block_map;
  SparseDimension* dimensions;
  int32_t dimension_count;
};

struct Quantization {
  int32_t type;
  void* parameters;
};

struct Tensor {
  int32_t type;
  std::byte* data;
  Ints* dims;
  float scale;
  int32_t zero_point;
  int32_t allocation_type;
  size_t bytes;
  const void* allocation;
  const char* name;
  void* delegate;
  int32_t buffer_handle;
  bool data_is_stale;
  bool is_variable;
  Quantization quantization;
  Sparsity* sparsity;
  const Ints* dims_signature;
};

struct Node {
  Ints* inputs;
  Ints* outputs;
  Ints* intermediates;
  Ints* temporaries;
  void* user_data;
  const std::byte* builtin_data;
  const uint8_t* custom_data;
  int32_t custom_data_size;
};

struct Context;

struct Registration {
  void* (*init)(Context*, const char*, size_t);
  void (*free)(Context*, void*);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  void* profiling_string;
  int32_t builtin_code;
  const char* custom_name;
  int32_t version;
  void* external;
  void* async_kernel;
  uint64_t in_place;
};

struct Delegate {
  void* data;
  Status (*prepare)(Context*, Delegate*);
  void* copy_from_buffer_handle;
  void* copy_to_buffer_handle;
  void* free_buffer_handle;
  int64_t flags;
  void* opaque_builder;
};

// Nodes that become one node of the delegate.
struct Partition {
  Delegate* delegate;
  Ints* nodes;
  Ints* inputs;
  Ints* outputs;
};

struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context*, Ints**);
  Tensor* tensors;
  void* implementation;
  Status (*resize_tensor)(Context*, Tensor*, Ints*);
  void (*report_error)(Context*, const char*, ...);
  void* add_tensors;
  Status (*get_node)(Context*, int, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const Ints*, Delegate*);
  int32_t recommended_threads;
  void* get_external_context;
  void* set_external_context;
  bool allow_half;
  void* profiler;
  void* allocate_persistent_buffer;
  void* allocate_buffer_for_eval;
  void* request_scratch_buffer;
  void* get_scratch_buffer;
  void* resize_tensor_explicit;
  Status (*preview_partitions)(Context*, const Ints*, Partition**, int*);
  void* get_tensor;
  void* get_eval_tensor;
  void* get_model_metadata;
  // Every host that has composites has these.
  Status (*acquire_subgraph)(Context*, int, Context**);
  Status (*release_subgraph)(Context*, int);
};

static_assert(sizeof(void*) != 8 || (sizeof(Tensor) == 112 && sizeof(Registration) == 88 && sizeof(Delegate) == 56 &&
                                     sizeof(Context) == 200));

}  // namespace litefuse::host
