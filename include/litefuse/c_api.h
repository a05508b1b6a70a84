#ifndef LITEFUSE_C_API_H
#define LITEFUSE_C_API_H

// Runs .tflite and .litertlm models on a GPU. This is C99, and its binary interface only grows.
// A function that fails sets the object that it would have made to null, and leaves the others usable.
// Objects may be destroyed in any order, and destroying null does nothing.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming)
typedef enum litefuse_status {
  LITEFUSE_OK = 0,
  LITEFUSE_INVALID_ARGUMENT = 1,  // A bad model, array, index or option, or a null pointer.
  LITEFUSE_RUNTIME_ERROR = 2,     // The device is missing or failed, memory ran out, or a run met a bad index.
  LITEFUSE_INTERNAL_ERROR = 3
} litefuse_status;

typedef enum litefuse_type {
  LITEFUSE_UNKNOWN_TYPE = -1,
  LITEFUSE_FLOAT32 = 0,
  LITEFUSE_FLOAT16 = 1,
  LITEFUSE_INT64 = 2,
  LITEFUSE_INT32 = 3,
  LITEFUSE_INT16 = 4,
  LITEFUSE_INT8 = 5,
  LITEFUSE_UINT8 = 6,
  LITEFUSE_BOOL = 7,
  LITEFUSE_COMPLEX64 = 8,
  LITEFUSE_BFLOAT16 = 9,
  LITEFUSE_UINT16 = 10,
  LITEFUSE_UINT32 = 11,
  LITEFUSE_UINT64 = 12
} litefuse_type;

typedef enum litefuse_buffer_kind {
  LITEFUSE_DEVICE_BUFFER = 0,  // Its contents stay on the device.
  LITEFUSE_PINNED_BUFFER = 1   // It also has page-locked host memory, which runs upload from and download into.
} litefuse_buffer_kind;

typedef struct litefuse_model litefuse_model;      // A verified model. Any number of threads may use it.
typedef struct litefuse_options litefuse_options;  // How to make a session.
typedef struct litefuse_session litefuse_session;  // A model compiled for a device. One thread at a time may use it.
typedef struct litefuse_tensor litefuse_tensor;    // Describes an input or an output.
typedef struct litefuse_buffer litefuse_buffer;    // Memory for an input or an output, which the caller owns.
typedef struct litefuse_lm_engine litefuse_lm_engine;      // A language model on a device. Any threads may use it.
typedef struct litefuse_lm_sequence litefuse_lm_sequence;  // The tokens of one conversation, and their KV cache.
// NOLINTEND(readability-identifier-naming)

const char* litefuse_version(void);
// The cause of this thread's last failure. It lasts until the next.
const char* litefuse_last_error(void);
// Where this process keeps compiled kernels and tuning from now on. An Android app has no default, and gives its own.
litefuse_status litefuse_set_cache_folder(const char* folder);

litefuse_status litefuse_model_from_file(const char* path, litefuse_model** model);
// Copies the bytes.
litefuse_status litefuse_model_from_bytes(const void* bytes, size_t size, litefuse_model** model);
void litefuse_model_destroy(litefuse_model* model);
// Null past the last signature.
const char* litefuse_model_signature_key(const litefuse_model* model, size_t index);

litefuse_status litefuse_options_create(litefuse_options** options);
// The keys are backend, device, precision, batch, storage, tune and tune_seconds.
litefuse_status litefuse_options_set(litefuse_options* options, const char* key, const char* value);
void litefuse_options_destroy(litefuse_options* options);

// Compiles the model. Null options are the defaults.
litefuse_status litefuse_session_create(const litefuse_model* model, const litefuse_options* options,
                                        litefuse_session** session);
// A session for one of the model's signatures. The two share their state, so one thread at a time may use either.
litefuse_status litefuse_session_signature(const litefuse_session* session, const char* key,
                                           litefuse_session** signature);
// A session for another model on the same device and queue, whatever device the options name. The two can pass buffers
// to each other, and one thread at a time may use either.
litefuse_status litefuse_session_create_beside(const litefuse_session* other, const litefuse_model* model,
                                               const litefuse_options* options, litefuse_session** session);
void litefuse_session_destroy(litefuse_session* session);
const char* litefuse_session_backend(const litefuse_session* session);
const char* litefuse_session_device(const litefuse_session* session);

size_t litefuse_session_input_count(const litefuse_session* session);
size_t litefuse_session_output_count(const litefuse_session* session);
// Null if there is no such tensor. It lasts as long as the session, and follows each resize and run.
const litefuse_tensor* litefuse_session_input(const litefuse_session* session, size_t index);
const litefuse_tensor* litefuse_session_output(const litefuse_session* session, size_t index);

// Takes a shape for each of the `count` inputs, and compiles for them unless it has recently. If any shape changes, the
// session's variable tensors are reset, as in LiteRT.
litefuse_status litefuse_session_resize_inputs(litefuse_session* session, size_t count, const size_t* ranks,
                                               const int64_t* const* shapes);
// Values are dense and row-major, and `size` is exactly the tensor's bytes. An input keeps its value between runs.
litefuse_status litefuse_session_set_input(litefuse_session* session, size_t index, const void* data, size_t size);
// Returns when the outputs are ready.
litefuse_status litefuse_session_run(litefuse_session* session);
litefuse_status litefuse_session_get_output(litefuse_session* session, size_t index, void* data, size_t size);
// Resets variable tensors, as LiteRT does. The second also restores resource variables.
litefuse_status litefuse_session_reset_all_variables(litefuse_session* session);
litefuse_status litefuse_session_reset_state(litefuse_session* session);

// All zeros. It serves this session, its signatures, and the sessions that were created beside them.
litefuse_status litefuse_buffer_create(const litefuse_session* session, size_t size, litefuse_buffer_kind kind,
                                       litefuse_buffer** buffer);
// The memory stays for as long as it is bound.
void litefuse_buffer_destroy(litefuse_buffer* buffer);
size_t litefuse_buffer_size(const litefuse_buffer* buffer);
// Of the first bytes. Both take effect after the runs that were started before.
litefuse_status litefuse_buffer_write(litefuse_buffer* buffer, const void* data, size_t size);
litefuse_status litefuse_buffer_read(litefuse_buffer* buffer, void* data, size_t size);
// Of a pinned buffer. It stays at one address, and may be used whenever no run on the buffer is under way.
litefuse_status litefuse_buffer_host_memory(litefuse_buffer* buffer, void** memory);
// From now on the tensor lives in the buffer's first bytes. Null gives it back to the session's own memory.
litefuse_status litefuse_session_bind_input(litefuse_session* session, size_t index, litefuse_buffer* buffer);
litefuse_status litefuse_session_bind_output(litefuse_session* session, size_t index, litefuse_buffer* buffer);
// Queues a run. It waits only for a model that has state or steps on the host, or whose run may fail.
litefuse_status litefuse_session_start(litefuse_session* session);
// Returns when all queued work has ended, and the pinned buffers of the outputs hold their values.
litefuse_status litefuse_session_wait(litefuse_session* session);

const char* litefuse_tensor_name(const litefuse_tensor* tensor);
litefuse_type litefuse_tensor_type(const litefuse_tensor* tensor);
size_t litefuse_tensor_rank(const litefuse_tensor* tensor);
// -1 if there is no such axis.
int64_t litefuse_tensor_extent(const litefuse_tensor* tensor, size_t axis);
size_t litefuse_tensor_bytes(const litefuse_tensor* tensor);
// A stored value q stands for (q - zero point) * scale. The scale is 0 unless the whole tensor has one.
float litefuse_tensor_scale(const litefuse_tensor* tensor);
int64_t litefuse_tensor_zero_point(const litefuse_tensor* tensor);

// Language models, as in litefuse/lm.h.
litefuse_status litefuse_lm_engine_create(const litefuse_model* model, const litefuse_options* options,
                                          litefuse_lm_engine** engine);
void litefuse_lm_engine_destroy(litefuse_lm_engine* engine);
size_t litefuse_lm_max_tokens(const litefuse_lm_engine* engine);
size_t litefuse_lm_vocabulary_size(const litefuse_lm_engine* engine);
// Those of the file's stop tokens that are a single id, and -1 past the last.
int32_t litefuse_lm_stop_token(const litefuse_lm_engine* engine, size_t index);

// It begins empty and greedy.
litefuse_status litefuse_lm_sequence_create(const litefuse_lm_engine* engine, litefuse_lm_sequence** sequence);
void litefuse_lm_sequence_destroy(litefuse_lm_sequence* sequence);
// A temperature of 0 is greedy, and a top k of 0 is no limit. The next step checks them.
litefuse_status litefuse_lm_set_sampler(litefuse_lm_sequence* sequence, float temperature, int32_t top_k, float top_p,
                                        uint64_t seed);
// Only the tokens after the longest common prefix will be computed again.
litefuse_status litefuse_lm_set_tokens(litefuse_lm_sequence* sequence, const int32_t* tokens, size_t count);
litefuse_status litefuse_lm_append(litefuse_lm_sequence* sequence, const int32_t* tokens, size_t count);
// Sets `count` to the sequence's length, and copies as many tokens as `capacity` allows.
litefuse_status litefuse_lm_get_tokens(const litefuse_lm_sequence* sequence, int32_t* tokens, size_t capacity,
                                       size_t* count);
// Chooses the next token and appends it. The step after it is launched before this returns.
litefuse_status litefuse_lm_next(litefuse_lm_sequence* sequence, int32_t* token);
// For the next token. `count` is exactly the vocabulary's size.
litefuse_status litefuse_lm_get_logits(litefuse_lm_sequence* sequence, float* logits, size_t count);

#ifdef __cplusplus
}
#endif

#endif
