#include "base/library.h"

#include <mutex>
#include <utility>

#include "base/os.h"

namespace litefuse {
namespace {

struct PackageFolders {
  std::mutex mutex;
  std::vector<std::string> list;
};

PackageFolders& registered_folders() {
  static PackageFolders folders;
  return folders;
}

}  // namespace

Library::Library(const std::vector<std::string>& candidates) {
  std::string first_error;
  for (const std::string& candidate : candidates) {
    try {
      handle_ = os::open_library(candidate);
      path_ = candidate;
      return;
    } catch (const RunError& error) {
      if (first_error.empty()) first_error = error.what();
    }
  }
  fail("{}", first_error);
}

Library::Library() : handle_(os::open_program()), path_("the program") {}

void* Library::address_of(const char* symbol) const { return os::find_symbol(handle_, symbol); }

void set_package_folders(std::vector<std::string> folders) {
  const std::scoped_lock lock(registered_folders().mutex);
  registered_folders().list = std::move(folders);
}

std::vector<std::string> package_folders() {
  const std::scoped_lock lock(registered_folders().mutex);
  return registered_folders().list;
}

}  // namespace litefuse
