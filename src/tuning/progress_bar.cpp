#include "tuning/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/os.h"

namespace litefuse {
namespace {

void replace_line(const char* text) {
  static_cast<void>(std::fputs("\r\033[K", stderr));
  static_cast<void>(std::fputs(text, stderr));
}

}  // namespace

ProgressBar::ProgressBar() : visible_(os::stderr_is_terminal()) { show(0, 0); }

ProgressBar::~ProgressBar() {
  if (visible_) replace_line("");
}

void ProgressBar::show(double share, size_t trials) const {
  if (!visible_) return;
  constexpr int kWidth = 30;
  share = std::clamp(share, 0.0, 1.0);
  const std::string bar(static_cast<size_t>(share * kWidth), '#');
  replace_line(
      fmt::format("Tuning [{:{}}] {:3.0f}%, {} trials, {:.0f} s", bar, kWidth, share * 100, trials, watch_.seconds())
          .c_str());
}

}  // namespace litefuse
