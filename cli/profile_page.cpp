#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "profile.h"

namespace litefuse::cli {
namespace {

constexpr double kWidth = 1000;
constexpr double kMargin = 70;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 14px system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; color: #222 }
svg { width: 100%; font-size: 12px }
line { stroke: #ddd } polyline { fill: none; stroke: #222; stroke-width: 2 }
rect, circle { stroke: white; stroke-width: 0.6 } circle { opacity: 0.8 } a:hover * { stroke: black; stroke-width: 2 }
.launch { fill: #2166ac; color: #2166ac } .memory { fill: #d9730d; color: #d9730d }
.compute { fill: #2e8b57; color: #2e8b57 } .copy { fill: #888 }
table { border-collapse: collapse } tr:target { background: #fff3c4 }
td, th { padding: 3px 8px; border-bottom: 1px solid #eee; text-align: right; vertical-align: top }
td:last-child, th:last-child { text-align: left } small { color: #666 }
</style>
)";

std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    out += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return out;
}

std::string label(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor, text);
}

std::string grid_line(double x1, double y1, double x2, double y2) {
  return fmt::format("<line x1='{:.1f}' y1='{:.1f}' x2='{:.1f}' y2='{:.1f}'/>", x1, y1, x2, y2);
}

// A shape with a tooltip, which leads to the kernel's row.
std::string linked(size_t index, const KernelProfile& kernel, const std::string& shape) {
  return fmt::format("<a href='#k{0}' class='{1}'><title>{0}: {2:.2f} µs, {3}</title>{4}</a>\n", index, kernel.bound,
                     kernel.time_us, escaped(kernel.title()), shape);
}

std::string timeline(const Profile& profile) {
  constexpr int kTicks = 8;
  constexpr double kKernelRow = 10;
  constexpr double kCopyRow = 54;
  const double total = profile.upload_us + profile.kernels_us + profile.download_us;
  const double scale = (kWidth - 2 * kMargin) / total;
  const auto box = [&](double start, double time, double y) {
    return fmt::format("<rect x='{:.1f}' y='{}' width='{:.1f}' height='36'/>", kMargin + start * scale, y,
                       time * scale);
  };
  std::string svg = label(0, kKernelRow + 22, "start", "Kernels") + label(0, kCopyRow + 22, "start", "Copies");
  for (int tick = 0; tick <= kTicks; ++tick) {
    const double time = total * tick / kTicks;
    const double x = kMargin + time * scale;
    svg += grid_line(x, 0, x, 98) + label(x, 112, "middle", fmt::format("{:.1f} µs", time));
  }
  svg += fmt::format("<g class='copy'>{}{}</g>", box(0, profile.upload_us, kCopyRow),
                     box(total - profile.download_us, profile.download_us, kCopyRow));
  for (size_t i = 0; i < profile.kernels.size(); ++i) {
    const KernelProfile& kernel = profile.kernels[i];
    svg += linked(i, kernel, box(profile.upload_us + kernel.start_us, kernel.time_us, kKernelRow));
  }
  return fmt::format("<h2>Timeline</h2><svg viewBox='0 0 {} 120'>{}</svg>\n", kWidth, svg);
}

// Whole powers of ten, which grow to hold every value.
struct LogAxis {
  double from_pixel;
  double to_pixel;
  int low = 100;
  int high = -100;

  void cover(double value) {
    low = std::min(low, static_cast<int>(std::floor(std::log10(value))));
    high = std::max(high, static_cast<int>(std::floor(std::log10(value))) + 1);
  }
  double at(double value) const {
    return from_pixel + (to_pixel - from_pixel) * (std::log10(value) - low) / (high - low);
  }
};

std::string roofline(const Profile& profile) {
  constexpr double kBottom = 400;
  constexpr double kGiga = 1e-3;  // From one a microsecond to billions a second.
  const double peak = profile.peaks.flops_per_us * kGiga;
  const double bandwidth = profile.peaks.bytes_per_us * kGiga;
  const auto shown = [](const KernelProfile& kernel) {
    return kernel.flops > 0 && kernel.bytes > 0 && kernel.time_us > 0;
  };
  LogAxis x{kMargin, kWidth - kMargin};
  LogAxis y{kBottom, 20};
  x.cover(peak / bandwidth);
  y.cover(peak);
  for (const KernelProfile& kernel : profile.kernels) {
    if (!shown(kernel)) continue;
    x.cover(kernel.flops / kernel.bytes);
    y.cover(kernel.flops / kernel.time_us * kGiga);
  }
  const double first_roof = std::pow(10, x.low) * bandwidth;
  y.cover(first_roof);

  std::string svg = label(kWidth / 2, kBottom + 36, "middle", "FLOPs per byte") + label(kMargin, 10, "end", "GFLOP/s");
  for (int power = x.low; power <= x.high; ++power) {
    const double value = std::pow(10, power);
    svg += grid_line(x.at(value), y.from_pixel, x.at(value), y.to_pixel);
    svg += label(x.at(value), kBottom + 16, "middle", fmt::format("{:g}", value));
  }
  for (int power = y.low; power <= y.high; ++power) {
    const double value = std::pow(10, power);
    svg += grid_line(x.from_pixel, y.at(value), x.to_pixel, y.at(value));
    svg += label(kMargin - 6, y.at(value) + 4, "end", fmt::format("{:g}", value));
  }
  svg += fmt::format("<polyline points='{0},{1:.1f} {2:.1f},{3:.1f} {4},{3:.1f}'/>", x.from_pixel, y.at(first_roof),
                     x.at(peak / bandwidth), y.at(peak), x.to_pixel);
  for (size_t i = 0; i < profile.kernels.size(); ++i) {
    const KernelProfile& kernel = profile.kernels[i];
    if (!shown(kernel)) continue;
    svg += linked(i, kernel,
                  fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='{:.1f}'/>", x.at(kernel.flops / kernel.bytes),
                              y.at(kernel.flops / kernel.time_us * kGiga),
                              2 + 20 * std::sqrt(kernel.time_us / profile.kernels_us)));
  }
  return fmt::format("<h2>Roofline</h2><p>A larger dot took more time.</p><svg viewBox='0 0 {} {}'>{}</svg>\n", kWidth,
                     kBottom + 44, svg);
}

std::string table(const Profile& profile) {
  std::string html =
      "<h2>Kernels</h2><table><tr><th>Kernel<th>µs<th>MFLOP<th>KB<th>Floor, µs<th>Bound<th>× floor<th>Ops\n";
  for (size_t i = 0; i < profile.kernels.size(); ++i) {
    const KernelProfile& kernel = profile.kernels[i];
    html += fmt::format(
        "<tr id='k{0}'><td>{0}<td>{1:.2f}<td>{2:.2f}<td>{3:.1f}<td>{4:.2f}<td class='{5}'>{5}<td>{6:.1f}"
        "<td>{7}<br><small>{8}</small>\n",
        i, kernel.time_us, kernel.flops / 1e6, kernel.bytes / 1e3, kernel.floor_us, kernel.bound,
        kernel.time_us / kernel.floor_us, escaped(kernel.title()), escaped(kernel.variant));
  }
  html += "</table>\n<h2>On the host</h2>";
  for (const HostProfile& step : profile.host) html += fmt::format("<p>{}</p>\n", escaped(step.title()));
  return profile.host.empty() ? html + "<p>Nothing.</p>\n" : html;
}

}  // namespace

std::string profile_page(const Profile& profile) {
  const std::string summary = fmt::format(
      "<title>{0}</title><h1>{0}</h1><p>{1}: {2} kernels take {3:.1f} µs, and the host sees {4:.1f} µs. Copies take "
      "{5:.1f} µs to the device and {6:.1f} µs back.</p><p>Peaks: {7}. A kernel's floor is set by its "
      "<b class='launch'>launch</b>, by <b class='memory'>memory</b> or by <b class='compute'>compute</b>.</p>\n",
      escaped(profile.model), escaped(profile.device), profile.kernels.size(), profile.kernels_us, profile.latency_us,
      profile.upload_us, profile.download_us, escaped(describe(profile.peaks)));
  return std::string(kHead) + summary + timeline(profile) + roofline(profile) + table(profile) + "</html>\n";
}

}  // namespace litefuse::cli
