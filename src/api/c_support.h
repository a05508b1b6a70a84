#pragma once

#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/error.h"
#include "litefuse/c_api.h"
#include "litefuse/litefuse.h"

// What the files of the C API share.

// NOLINTBEGIN(readability-identifier-naming)
struct litefuse_model {
  litefuse::Model model;
  std::vector<std::string> signatures = model.signatures();
};

struct litefuse_options {
  litefuse::Options options;
};
// NOLINTEND(readability-identifier-naming)

namespace litefuse::c_api {

// Sets this thread's last error.
litefuse_status failure(litefuse_status status, const char* cause) noexcept;

// No exception may reach C.
template <typename Work>
litefuse_status guarded(const Work& work) noexcept {
  try {
    work();
    return LITEFUSE_OK;
  } catch (const std::invalid_argument& error) {
    return failure(LITEFUSE_INVALID_ARGUMENT, error.what());
  } catch (const std::runtime_error& error) {
    return failure(LITEFUSE_RUNTIME_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return failure(LITEFUSE_RUNTIME_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return failure(LITEFUSE_INTERNAL_ERROR, error.what());
  }
}

template <typename T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) reject("the {} is null", what);
  return pointer;
}

template <typename T>
std::span<T> span_of(T* first, size_t count, const char* what) {
  return {count == 0 ? first : given(first, what), count};
}

template <typename Object, typename Make>
litefuse_status create(Object** result, const Make& make) {
  return guarded([&] {
    *given(result, "pointer for the result") = nullptr;
    *result = new Object{make()};
  });
}

inline Options options_or_defaults(const litefuse_options* options) {
  return options == nullptr ? Options() : options->options;
}

}  // namespace litefuse::c_api
