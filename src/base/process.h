#pragma once

#include <cstdint>
#include <memory>

// GPU drivers survive neither a fork nor the end of `main`. These tell when one must be left alone.
namespace litefuse {

// A number that is another in the child of a fork. It takes no system call.
uint64_t process_generation();

// Whether static objects are being destroyed: true for all that were made before the last `watch_for_exit`.
bool is_exiting();
void watch_for_exit();

// Keeps an object until the process ends, and never destroys it.
void abandon(std::shared_ptr<void> object);

}  // namespace litefuse
