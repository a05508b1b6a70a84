#include "base/interrupt.h"

#include <utility>

namespace litefuse {
namespace {

thread_local const InterruptCheck* current_check = nullptr;

}  // namespace

const InterruptCheck* exchange_interrupt_check(const InterruptCheck* check) {
  return std::exchange(current_check, check);
}

void check_interrupt() {
  if (current_check != nullptr && *current_check) (*current_check)();
}

}  // namespace litefuse
