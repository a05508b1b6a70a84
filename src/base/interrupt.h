#pragma once

#include <functional>

// Cancellation of long work, such as compiling or a loop. Each thread may have a check, which stops it by throwing.
namespace litefuse {

using InterruptCheck = std::function<void()>;

// Gives the thread's earlier check. Null is none.
const InterruptCheck* exchange_interrupt_check(const InterruptCheck* check);

// Keeps work that must not stop halfway, such as a copy, from being interrupted.
class Uninterruptible {
 public:
  Uninterruptible() : outer_(exchange_interrupt_check(nullptr)) {}
  Uninterruptible(const Uninterruptible&) = delete;
  Uninterruptible& operator=(const Uninterruptible&) = delete;
  ~Uninterruptible() { exchange_interrupt_check(outer_); }

 private:
  const InterruptCheck* outer_;
};

// Calls the thread's check. Long work calls this wherever it is safe to stop.
void check_interrupt();

}  // namespace litefuse
