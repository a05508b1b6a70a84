#include "emulator/host_compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/files.h"

extern char** environ;  // No header of macOS declares it.

namespace litefuse::emulator {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCudaPrelude =
#include "emulator/cuda_prelude.inc"
    ;
constexpr std::string_view kMetalPrelude =
#include "emulator/metal_prelude.inc"
    ;

// The C library's functions are found in the process that loads the kernel, but macOS insists on linking it.
constexpr std::array kOptions = {
#ifndef __APPLE__
    "-nostdlib",
#endif
    "-std=c++17",
    "-O0",
    "-w",
    "-fPIC",
    "-fvisibility=hidden",
    "-shared",
    "-nostdinc",
    "-fno-exceptions",
    "-fno-math-errno",
    "-ffp-contract=off",
    "-fsigned-char"};

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(fs::temp_directory_path() / "litefuse-emulator-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) fail("cannot create {}", path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string file(const char* name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

std::string find_clang() {
  std::vector<std::string> names = {"clang++"};
  for (int version = 30; version >= 14; --version) names.push_back(fmt::format("clang++-{}", version));
  for (const std::string& name : names) {
    std::istringstream folders(environment("PATH").value_or(""));
    for (std::string folder; std::getline(folders, folder, ':');) {
      const fs::path path = fs::path(folder) / name;
      if (access(path.c_str(), X_OK) == 0) return path;
    }
  }
  return "";
}

bool run_program(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start {}", command[0]);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

const std::string& host_compiler() {
  static const std::string path = find_clang();
  return path;
}

std::string host_compiler_identity() {
  utsname system{};
  uname(&system);
  std::string identity = fmt::format("emulator {} {}", system.machine, fs::canonical(host_compiler()).string());
  for (const char* option : kOptions) identity += fmt::format(" {}", option);
  return fmt::format("{}\n{}{}", identity, kCudaPrelude, kMetalPrelude);
}

std::string compile_for_host(const std::string& name, const std::string& text) {
  const TemporaryFolder folder;
  replace_file(folder.file("cuda_prelude"), kCudaPrelude);
  replace_file(folder.file("metal_stdlib"), kMetalPrelude);
  replace_file(folder.file("kernel.cpp"), text);
  std::vector<std::string> command = {host_compiler(),         folder.file("kernel.cpp"), "-I", folder.file(""), "-o",
                                      folder.file("kernel.so")};
  command.insert(command.end(), kOptions.begin(), kOptions.end());
  if (!run_program(std::move(command), folder.file("log"))) {
    fail("the emulator cannot compile {}:\n{}", name, read_whole_file(folder.file("log")));
  }
  return read_whole_file(folder.file("kernel.so"));
}

HostLibrary load_host_library(const std::string& binary) {
  const TemporaryFolder folder;
  replace_file(folder.file("kernel.so"), binary);
  void* handle = dlopen(folder.file("kernel.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail("the emulator cannot load a kernel: {}", dlerror());
  return {std::shared_ptr<void>(handle, dlclose), reinterpret_cast<EntryPoint>(dlsym(handle, "emulator_entry"))};
}

}  // namespace litefuse::emulator
