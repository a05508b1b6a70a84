#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Every call to the operating system that the standard library does not cover. A port implements this header, as
// os_posix.cpp and os_windows.cpp do. Paths are UTF-8 where the system's own are not bytes. Failures throw a
// std::system_error, unless a comment says otherwise.
namespace litefuse::os {

// For what differs only in names, such as those of a driver's library.
#if defined(_WIN32)
constexpr bool kIsWindows = true;
#else
constexpr bool kIsWindows = false;
#endif
#if defined(__APPLE__)
constexpr bool kIsApple = true;
#else
constexpr bool kIsApple = false;
#endif
#if defined(__ANDROID__)
constexpr bool kIsAndroid = true;
#else
constexpr bool kIsAndroid = false;
#endif

// For std::filesystem, which on Windows would take a std::string to be in the ANSI code page.
std::filesystem::path native_path(std::string_view path);
std::string path_string(const std::filesystem::path& path);

struct Mapping {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;  // Aligned to a page.
};

// A file, a pipe or a device that is open for reading.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  // Nothing unless it is a regular file. Only those can be read at an offset, or mapped.
  std::optional<uint64_t> size() const;
  // Both give the number of bytes read, which is short only at the end. Threads may call `read_at` at once.
  // It may move the position that `read` goes on from.
  size_t read(std::span<std::byte> to) const;
  size_t read_at(uint64_t offset, std::span<std::byte> to) const;

  // Maps the whole file read-only; the mapping may outlive this object. It is no snapshot: a later write to the file
  // shows in it, and touching a page that was cut off ends the process. So copy out what must last.
  Mapping map() const;

 private:
  intptr_t handle_;
};

// Writes beside the file and renames, so that a failure keeps the old one and nobody sees a partial one. The file keeps
// its permissions, and a symbolic link is followed and stays. A pipe, a device or /dev/stdout is written in place.
void replace_file(const std::string& path, std::string_view contents);

// For a cache of code, which no other user may write. These are best effort, and never throw a std::system_error.
void make_private_folders(const std::string& folder);
// Nobody ever sees a part of the file. On a failure, the old one stays.
void write_private_file(const std::string& path, std::string_view contents);
// Nothing if the file has over `max_bytes`, or a user other than this one or root can have written it. Reading updates
// its modification time, which is the order of eviction.
std::optional<std::string> read_private_file(const std::string& path, int64_t max_bytes);

// Where this user's programs keep their caches, or nothing if the user has no home folder.
std::optional<std::string> cache_home();
// Nothing if the variable is unset or empty.
std::optional<std::string> environment(const char* name);
// Those of `main`, without the program's name. On Windows, `argv` has lost what the ANSI code page lacks.
std::vector<std::string> arguments(int argc, char** argv);

// Loads a shared library for good, without adding its symbols to the program's. Throws a RunError.
void* open_library(const std::string& name);
// The running program, with the libraries that it links or preloads.
void* open_program();
// Null if the library lacks it.
void* find_symbol(void* library, const char* symbol);
// The file of the library or program that holds this code or data, if it is known.
std::optional<std::string> library_containing(const void* address);

// On systems that fork, `before` runs in the parent ahead of each later fork, and `in_child` in its child.
// Either may be null.
void on_fork(void (*before)(), void (*in_child)());

// Changes with each update of the system.
std::string system_version();
int64_t physical_memory_bytes();
bool stderr_is_terminal();

}  // namespace litefuse::os
