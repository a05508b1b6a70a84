#include "backends/cuda/compiler.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/library.h"
#include "base/os.h"

namespace litefuse::cuda {
namespace {

void check(int result) {
  if (result != 0) fail("NVRTC failed with error {}", result);
}

// Each ends in a slash, but for the empty one, which leaves the search to the system's loader.
std::vector<std::string> search_folders(int major) {
  std::vector<std::string> folders = {""};
  const auto add = [&](const std::string& root, const char* on_linux) {
    if (!os::kIsWindows) return folders.push_back(root + on_linux);
    for (const char* part : {"/bin/", "/bin/x64/", "/bin/x86_64/"}) folders.push_back(root + part);
  };
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto root = environment(variable)) add(*root, "/lib64/");
  }
  if (!os::kIsWindows) {
    add("/usr/local/cuda", "/lib64/");
    add(fmt::format("/usr/local/cuda-{}", major), "/lib64/");
  }
  for (const std::string& packages : package_folders()) {
    add(fmt::format("{}/nvidia/cu{}", packages, major), "/lib/");
    add(packages + "/nvidia/cuda_nvrtc", "/lib/");
  }
  return folders;
}

std::string library_name(int major) {
  return os::kIsWindows ? fmt::format("nvrtc64_{}0_0.dll", major) : fmt::format("libnvrtc.so.{}", major);
}

std::string builtins_name(int major, int minor) {
  return os::kIsWindows ? fmt::format("nvrtc-builtins64_{}{}.dll", major, minor)
                        : fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
}

}  // namespace

Compiler::Compiler(const std::string& library, int gpu_architecture) {
  const Library loaded({library});
#define LITEFUSE_BIND(member, symbol, ...) loaded.bind(nvrtc_.member, #symbol);
  LITEFUSE_NVRTC_FUNCTIONS(LITEFUSE_BIND)
  check(nvrtc_.version(&major_, &minor_));
  // NVRTC asks for its built-ins by bare name, which finds those in its own folder only once they are loaded.
  const std::string builtins = builtins_name(major_, minor_);
  const Library loaded_builtins({library.substr(0, library.rfind('/') + 1) + builtins, builtins});

  int count = 0;
  check(nvrtc_.architecture_count(&count));
  std::vector<int> known(count);
  check(nvrtc_.architectures(known.data()));
  for (const int architecture : known) {
    if (architecture <= gpu_architecture) architecture_ = std::max(architecture_, architecture);
  }
  if (architecture_ == 0) fail("NVRTC {}.{} no longer compiles for sm_{}", major_, minor_, gpu_architecture);
  knows_gpu_ = architecture_ == gpu_architecture;
}

Compiler Compiler::find(int architecture, int driver_version) {
  // A driver loads no code from a later major version.
  const int newest = std::min(13, driver_version / 1000);
  std::optional<Compiler> through_ptx;
  std::string problem;
  for (int major = newest; major >= 12; --major) {
    for (const std::string& folder : search_folders(major)) {
      try {
        const Compiler compiler(folder + library_name(major), architecture);
        if (compiler.knows_gpu_) return compiler;
        if (!through_ptx) through_ptx = compiler;
      } catch (const RunError& error) {
        if (problem.empty()) problem = error.what();
      }
    }
  }
  if (through_ptx) return *through_ptx;
  const bool takes_13 = newest == 13 && architecture >= 75;
  fail("no usable NVRTC ({}); `pip install {}` or the CUDA toolkit brings one", problem,
       takes_13 ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu12");
}

std::string Compiler::architecture_option() const {
  if (!knows_gpu_) return fmt::format("--gpu-architecture=compute_{}", architecture_);
  return fmt::format("--gpu-architecture=sm_{}{}", architecture_, architecture_ == 90 ? "a" : "");
}

std::string Compiler::identity() const {
  return fmt::format("NVRTC {}.{} {} --fmad=false", major_, minor_, architecture_option());
}

std::string Compiler::compile(const std::string& name, const std::string& text) const {
  NvrtcProgram program = nullptr;
  check(nvrtc_.create(&program, text.c_str(), (name + ".cu").c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<NvrtcProgram, decltype(nvrtc_.destroy)> owner(&program, nvrtc_.destroy);
  const auto fetch = [&](auto size_of, auto contents_of) {
    size_t size = 0;
    check(size_of(program, &size));
    std::string contents(size, '\0');
    check(contents_of(program, contents.data()));
    return contents;
  };
  const std::string architecture = architecture_option();
  // Only fmaf may be fused. Otherwise a product could be rounded for one reader and not for another.
  std::vector options = {architecture.c_str(), "--fmad=false"};
  // It leaves out declarations that no kernel uses, which saves a tenth of the time.
  if (std::pair(major_, minor_) >= std::pair(12, 4)) options.push_back("--minimal");
  if (const int result = nvrtc_.compile(program, static_cast<int>(options.size()), options.data()); result != 0) {
    const std::string log = fetch(nvrtc_.log_size, nvrtc_.log);
    fail("NVRTC could not compile kernel {} (error {}):\n{}", name, result, log.substr(0, log.find('\0')));
  }
  return knows_gpu_ ? fetch(nvrtc_.cubin_size, nvrtc_.cubin) : fetch(nvrtc_.ptx_size, nvrtc_.ptx);
}

}  // namespace litefuse::cuda
