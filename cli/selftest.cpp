#include <cstdio>

#include "base/error.h"
#include "base/text.h"
#include "commands.h"

namespace litefuse::cli {
namespace {

constexpr size_t kFailuresInFull = 20;

// At once, so that it is there if a driver ends the process.
void print_field(std::string_view label, const std::string& text) {
  fmt::print("{:<10}{}\n", label, text);
  static_cast<void>(std::fflush(stdout));
}

}  // namespace

void selftest(const Request& request) {
  const auto system = diagnostics::describe_system(request.options);
  print_field("litefuse", LITEFUSE_VERSION " for " LITEFUSE_PLATFORM);
  for (const auto& [label, text] : system) print_field(label, text);

  diagnostics::SelftestOptions selection{request.cases, request.seconds};
  if (request.verbose) selection.announce = [](const std::string& text) { print_field("Running", text); };
  const diagnostics::SelftestResult result = diagnostics::selftest(request.options, selection);
  const size_t failed = result.failures.size();
  for (size_t i = 0; i < failed; ++i) {
    const auto& [name, problem] = result.failures[i];
    print_field("Failed", i < kFailuresInFull ? name + " " + printable(problem) : name);
  }
  const size_t left = result.cases - result.passed - failed;
  print_field("Result", fmt::format("{} of {} cases passed and {} failed, in {:.0f} s{}", result.passed, result.cases,
                                    failed, result.seconds,
                                    left > 0 ? fmt::format("; {} were not run, which need more --seconds", left) : ""));
  if (failed > 0) fail("the self-test failed; please attach its whole output to a bug report");
  if (result.passed == 0) fail("no case was run");
}

}  // namespace litefuse::cli
