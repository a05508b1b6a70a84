#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>

#include "base/os.h"

namespace litefuse::test {

// Makes an empty folder, for the test to remove.
inline std::string new_folder() {
  std::string folder;
  do {
    folder = testing::TempDir() + "litefuse-" + std::to_string(std::random_device()());
  } while (!std::filesystem::create_directory(os::native_path(folder)));
  return folder;
}

// litefuse takes an empty variable as unset.
inline void set_variable(const char* name, const std::string& value) {
#ifdef _WIN32
  _wputenv_s(os::native_path(name).c_str(), os::native_path(value).c_str());
#else
  setenv(name, value.c_str(), 1);
#endif
}

}  // namespace litefuse::test
