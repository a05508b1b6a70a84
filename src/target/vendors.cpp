#include "target/vendors.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

namespace litefuse {
namespace {

// The first match counts. Apple comes last, since its drivers also serve other makers' GPUs.
constexpr auto kWords = std::to_array<std::pair<std::string_view, Vendor>>({
    {"adreno", Vendor::kAdreno},
    {"qualcomm", Vendor::kAdreno},
    {"mali", Vendor::kMali},
    {"immortalis", Vendor::kMali},
    {"nvidia", Vendor::kNvidia},
    {"radeon", Vendor::kAmd},
    {"advanced micro devices", Vendor::kAmd},
    {"amd", Vendor::kAmd},
    {"intel", Vendor::kIntel},
    {"apple", Vendor::kApple},
});

}  // namespace

Vendor recognize_vendor(std::string_view description) {
  std::string text(description);
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  for (const auto& [word, vendor] : kWords) {
    if (text.find(word) != std::string::npos) return vendor;
  }
  return Vendor::kUnknown;
}

bool lacks_tensor_cores(std::string_view nvidia_name) {
  constexpr std::array kModels = {"GTX 16", "MX450", "MX550",  " T400",  " T500",
                                  " T550",  " T600", " T1000", " T1200", " T2000"};
  return std::ranges::any_of(kModels,
                             [&](const char* model) { return nvidia_name.find(model) != std::string_view::npos; });
}

// Each amount takes a fraction of a second on the weakest GPUs of its kind. Watchdogs allow half a second or more.
void limit_submissions(Target& target, bool is_integrated) {
  if (target.is_cpu || !is_integrated) return;
  target.max_submission_flops = target.is_mobile() ? 4e9 : target.vendor == Vendor::kUnknown ? 5e8 : 2e10;
  if (target.is_mobile()) target.max_submission_launches = target.vendor == Vendor::kMali ? 24 : 16;
}

}  // namespace litefuse
