#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace litefuse::emulator {

// Data on its way to shared memory.
struct Delivery {
  std::byte* to = nullptr;
  std::vector<std::byte> data;

  void land() const { std::ranges::copy(data, to); }
};

// Deliveries land as late as they may: when somebody sees their phase end.
class Mbarrier {
 public:
  explicit Mbarrier(int arrivals) : arrivals_(arrivals), missing_(arrivals) {}

  // False if the phase has had all its arrivals, and still waits for bytes.
  bool arrive(int64_t expected_bytes) {
    if (missing_ == 0 && !has_ended(phase_)) return false;
    --missing_;
    missing_bytes_ += expected_bytes;
    return true;
  }

  void add(Delivery delivery, bool counts_bytes) {
    if (counts_bytes) missing_bytes_ -= std::ssize(delivery.data);
    deliveries_.push_back(std::move(delivery));
  }

  bool has_ended(int parity) {
    if (parity != phase_) return true;
    if (missing_ > 0 || missing_bytes_ != 0) return false;
    for (const Delivery& delivery : std::exchange(deliveries_, {})) delivery.land();
    missing_ = arrivals_;
    phase_ = 1 - phase_;
    return true;
  }

  bool has_deliveries() const { return !deliveries_.empty(); }

 private:
  int arrivals_;
  int missing_;
  int64_t missing_bytes_ = 0;
  int phase_ = 0;
  std::vector<Delivery> deliveries_;
};

}  // namespace litefuse::emulator
