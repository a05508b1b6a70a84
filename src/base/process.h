#pragma once

#include <cstdint>
#include <memory>

// GPU drivers survive neither a fork nor the end of `main`. These functions tell when a driver must not be called.
namespace litefuse {

// A counter that goes up in the child of each fork. Unlike getpid, reading it takes no system call.
uint64_t process_generation();
// A counter that goes up in the parent too.
uint64_t fork_count();

// Whether the process is exiting. The destructor of any static object made before `watch_for_exit` sees true.
bool is_exiting();
void watch_for_exit();

// Keeps an object until the process ends, and never destroys it.
void abandon(std::shared_ptr<void> object);

}  // namespace litefuse
