#include "litefuse/c_api.h"

#include <new>
#include <optional>

#include "api/c_support.h"
#include "base/text.h"

using litefuse::Session;
using namespace litefuse::c_api;

// NOLINTBEGIN(readability-identifier-naming)
struct litefuse_buffer {
  litefuse::TensorBuffer buffer;
};

struct litefuse_tensor {
  litefuse::TensorInfo info;
};

struct litefuse_session {
  explicit litefuse_session(Session made) : session(std::move(made)), device(session.device()) {
    for (const auto& info : session.inputs()) inputs.push_back({info});
    for (const auto& info : session.outputs()) outputs.push_back({info});
  }

  Session session;
  litefuse::DeviceInfo device;
  std::vector<litefuse_tensor> inputs;
  std::vector<litefuse_tensor> outputs;
};
// NOLINTEND(readability-identifier-naming)

namespace {

static_assert(static_cast<int>(litefuse::DataType::kUint64) == LITEFUSE_UINT64);

thread_local std::string last_error;

std::optional<litefuse::TensorBuffer> held_by(const litefuse_buffer* buffer) {
  return buffer == nullptr ? std::nullopt : std::optional(buffer->buffer);
}

template <typename Work>
litefuse_status with_session(litefuse_session* session, const Work& work) {
  return guarded([&] { work(given(session, "session")->session); });
}

// Names stay where they are, as the caller may hold them.
void follow(std::vector<litefuse_tensor>& tensors, std::vector<litefuse::TensorInfo> infos) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i].info.shape = std::move(infos[i].shape);
    tensors[i].info.bytes = infos[i].bytes;
  }
}

void follow_outputs(litefuse_session& session) {
  if (!session.session.has_fixed_shapes()) follow(session.outputs, session.session.outputs());
}

}  // namespace

litefuse_status litefuse::c_api::failure(litefuse_status status, const char* cause) noexcept {
  try {
    last_error = printable(cause);
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

const char* litefuse_version() { return LITEFUSE_VERSION; }
const char* litefuse_last_error() { return last_error.c_str(); }

litefuse_status litefuse_set_cache_folder(const char* folder) {
  return guarded([&] { litefuse::set_cache_folder(given(folder, "folder")); });
}

litefuse_status litefuse_model_from_file(const char* path, litefuse_model** model) {
  return create(model, [&] { return litefuse::Model::from_file(given(path, "path")); });
}

litefuse_status litefuse_model_from_bytes(const void* bytes, size_t size, litefuse_model** model) {
  return create(model, [&] {
    return litefuse::Model::from_bytes(span_of(static_cast<const std::byte*>(bytes), size, "model's data"));
  });
}

void litefuse_model_destroy(litefuse_model* model) { delete model; }

const char* litefuse_model_signature_key(const litefuse_model* model, size_t index) {
  return model != nullptr && index < model->signatures.size() ? model->signatures[index].c_str() : nullptr;
}

litefuse_status litefuse_options_create(litefuse_options** options) {
  return create(options, [] { return litefuse::Options(); });
}

litefuse_status litefuse_options_set(litefuse_options* options, const char* key, const char* value) {
  return guarded([&] { given(options, "options object")->options.set(given(key, "key"), given(value, "value")); });
}

void litefuse_options_destroy(litefuse_options* options) { delete options; }

litefuse_status litefuse_session_create(const litefuse_model* model, const litefuse_options* options,
                                        litefuse_session** session) {
  return create(session, [&] { return Session(given(model, "model")->model, options_or_defaults(options)); });
}

litefuse_status litefuse_session_signature(const litefuse_session* session, const char* key,
                                           litefuse_session** signature) {
  return create(signature, [&] { return given(session, "session")->session.signature(given(key, "key")); });
}

litefuse_status litefuse_session_create_beside(const litefuse_session* other, const litefuse_model* model,
                                               const litefuse_options* options, litefuse_session** session) {
  return create(session, [&] {
    return Session(given(other, "other session")->session.context(), given(model, "model")->model,
                   options_or_defaults(options));
  });
}

void litefuse_session_destroy(litefuse_session* session) { delete session; }

const char* litefuse_session_backend(const litefuse_session* session) {
  return session == nullptr ? nullptr : session->device.backend.c_str();
}

const char* litefuse_session_device(const litefuse_session* session) {
  return session == nullptr ? nullptr : session->device.name.c_str();
}

size_t litefuse_session_input_count(const litefuse_session* session) {
  return session == nullptr ? 0 : session->inputs.size();
}

size_t litefuse_session_output_count(const litefuse_session* session) {
  return session == nullptr ? 0 : session->outputs.size();
}

const litefuse_tensor* litefuse_session_input(const litefuse_session* session, size_t index) {
  return index < litefuse_session_input_count(session) ? &session->inputs[index] : nullptr;
}

const litefuse_tensor* litefuse_session_output(const litefuse_session* session, size_t index) {
  return index < litefuse_session_output_count(session) ? &session->outputs[index] : nullptr;
}

litefuse_status litefuse_session_resize_inputs(litefuse_session* session, size_t count, const size_t* ranks,
                                               const int64_t* const* shapes) {
  return with_session(session, [&](Session& inner) {
    std::vector<std::vector<int64_t>> copies;
    for (const size_t rank : span_of(ranks, count, "list of ranks")) {
      const auto shape = span_of(given(shapes, "list of shapes")[copies.size()], rank, "shape");
      copies.emplace_back(shape.begin(), shape.end());
    }
    inner.resize_inputs(copies);
    follow(session->inputs, inner.inputs());
    follow(session->outputs, inner.outputs());
  });
}

litefuse_status litefuse_session_set_input(litefuse_session* session, size_t index, const void* data, size_t size) {
  return with_session(session, [&](Session& inner) {
    inner.set_input(index, span_of(static_cast<const std::byte*>(data), size, "data"));
  });
}

litefuse_status litefuse_session_run(litefuse_session* session) {
  return with_session(session, [&](Session& inner) {
    inner.run();
    follow_outputs(*session);
  });
}

litefuse_status litefuse_session_get_output(litefuse_session* session, size_t index, void* data, size_t size) {
  return with_session(
      session, [&](Session& inner) { inner.get_output(index, span_of(static_cast<std::byte*>(data), size, "data")); });
}

litefuse_status litefuse_session_reset_all_variables(litefuse_session* session) {
  return with_session(session, [](Session& inner) { inner.reset_all_variables(); });
}

litefuse_status litefuse_session_reset_state(litefuse_session* session) {
  return with_session(session, [](Session& inner) { inner.reset_state(); });
}

litefuse_status litefuse_buffer_create(const litefuse_session* session, size_t size, litefuse_buffer_kind kind,
                                       litefuse_buffer** buffer) {
  return create(buffer, [&] {
    if (kind != LITEFUSE_DEVICE_BUFFER && kind != LITEFUSE_PINNED_BUFFER)
      litefuse::reject("there is no kind of buffer {}", static_cast<int>(kind));
    return litefuse::TensorBuffer(given(session, "session")->session.context(), size,
                                  static_cast<litefuse::BufferKind>(kind));
  });
}

void litefuse_buffer_destroy(litefuse_buffer* buffer) { delete buffer; }
size_t litefuse_buffer_size(const litefuse_buffer* buffer) { return buffer == nullptr ? 0 : buffer->buffer.size(); }

litefuse_status litefuse_buffer_write(litefuse_buffer* buffer, const void* data, size_t size) {
  return guarded(
      [&] { given(buffer, "buffer")->buffer.write(span_of(static_cast<const std::byte*>(data), size, "data")); });
}

litefuse_status litefuse_buffer_read(litefuse_buffer* buffer, void* data, size_t size) {
  return guarded([&] { given(buffer, "buffer")->buffer.read(span_of(static_cast<std::byte*>(data), size, "data")); });
}

litefuse_status litefuse_buffer_host_memory(litefuse_buffer* buffer, void** memory) {
  return guarded([&] {
    *given(memory, "pointer for the result") = nullptr;
    *memory = given(buffer, "buffer")->buffer.host_memory().data();
  });
}

litefuse_status litefuse_session_bind_input(litefuse_session* session, size_t index, litefuse_buffer* buffer) {
  return with_session(session, [&](Session& inner) { inner.bind_input(index, held_by(buffer)); });
}

litefuse_status litefuse_session_bind_output(litefuse_session* session, size_t index, litefuse_buffer* buffer) {
  return with_session(session, [&](Session& inner) { inner.bind_output(index, held_by(buffer)); });
}

litefuse_status litefuse_session_start(litefuse_session* session) {
  return with_session(session, [&](Session& inner) {
    inner.start();
    follow_outputs(*session);
  });
}

litefuse_status litefuse_session_wait(litefuse_session* session) {
  return with_session(session, [](Session& inner) { inner.wait(); });
}

const char* litefuse_tensor_name(const litefuse_tensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->info.name.c_str();
}

litefuse_type litefuse_tensor_type(const litefuse_tensor* tensor) {
  return tensor == nullptr ? LITEFUSE_UNKNOWN_TYPE : static_cast<litefuse_type>(tensor->info.type);
}

size_t litefuse_tensor_rank(const litefuse_tensor* tensor) { return tensor == nullptr ? 0 : tensor->info.shape.size(); }

int64_t litefuse_tensor_extent(const litefuse_tensor* tensor, size_t axis) {
  return axis < litefuse_tensor_rank(tensor) ? tensor->info.shape[axis] : -1;
}

size_t litefuse_tensor_bytes(const litefuse_tensor* tensor) { return tensor == nullptr ? 0 : tensor->info.bytes; }
float litefuse_tensor_scale(const litefuse_tensor* tensor) { return tensor == nullptr ? 0 : tensor->info.scale; }

int64_t litefuse_tensor_zero_point(const litefuse_tensor* tensor) {
  return tensor == nullptr ? 0 : tensor->info.zero_point;
}
