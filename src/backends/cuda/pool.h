#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "backends/cuda/stream.h"

namespace litefuse::cuda {

// Memory that is handed to other libraries. They do not say which streams use it, and may release it while kernels
// that read it are still queued. So released blocks are set aside, and one wait for the whole context frees many.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(const Context& context) : context_(context) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // Any thread may release the block, also when the pool is gone.
  std::shared_ptr<void> take(size_t bytes);

 private:
  using Blocks = std::multimap<size_t, Address>;  // By size.

  Address find_or_allocate(size_t bytes);
  void reclaim_if_due(size_t bytes);
  void reclaim();
  void free_spare();

  Context context_;
  Blocks spare_;  // Only `take` uses it.
  std::mutex mutex_;
  Blocks released_;
};

}  // namespace litefuse::cuda
