#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace litefuse {

// A shared library that stays loaded until the process ends, as drivers start threads that outlive their users.
class Library {
 public:
  // Loads the first of these names or paths that will load, or throws a RunError.
  explicit Library(const std::vector<std::string>& candidates);
  // The running program, with the libraries that it links or preloads.
  Library();

  template <typename Signature>
  void bind_if_present(Signature*& function, const char* symbol) const {
    function = reinterpret_cast<Signature*>(address_of(symbol));
  }

  template <typename Signature>
  void bind(Signature*& function, const char* symbol) const {
    bind_if_present(function, symbol);
    if (function == nullptr) fail("{} is too old: it lacks {}", path_, symbol);
  }

 private:
  void* address_of(const char* symbol) const;

  void* handle_ = nullptr;
  std::string path_;
};

// Folders that hold Python packages, some of which bring libraries along.
void set_package_folders(std::vector<std::string> folders);
std::vector<std::string> package_folders();

}  // namespace litefuse
