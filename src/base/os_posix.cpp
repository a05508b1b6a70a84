#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#endif

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/os.h"

namespace litefuse::os {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxTransferBytes = size_t{1} << 30U;  // macOS refuses a read or a write of 2 GiB.
constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;
constexpr mode_t kNewFileMode = 0666;  // Less the umask.

[[noreturn]] void throw_error(int code = errno) { throw std::system_error(code, std::generic_category()); }

// Repeats a call that a signal interrupts, and throws if it fails.
template <typename Call>
auto checked(const Call& call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw_error();
  }
}

// Calls `step(offset, count)`, a read or a write, until it has moved `size` bytes or moves none. Gives their number.
template <typename Step>
size_t transfer(size_t size, const Step& step) {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = checked([&] { return step(done, std::min(size - done, kMaxTransferBytes)); });
    if (count == 0) break;
    done += count;
  }
  return done;
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

  // A network file system may report a full disk only when the file is closed.
  void write_and_close(std::string_view contents) {
    const auto step = [&](size_t offset, size_t count) { return write(number_, &contents[offset], count); };
    if (transfer(contents.size(), step) != contents.size()) throw_error(EIO);
    if (close(std::exchange(number_, -1)) != 0 && errno != EINTR) throw_error();
  }

 private:
  int number_;
};

// The file that `path` names after all symbolic links, which need not exist. Nothing if it names an open descriptor, as
// /dev/stdout does: whoever holds that would not see a file that a rename put in its place.
std::optional<fs::path> link_target(fs::path path) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links <= kMaxLinks; ++links) {
    std::error_code ignored;
    const std::string folder = fs::canonical(path.parent_path(), ignored);
    if (folder.starts_with("/proc/") || folder == "/dev/fd") return std::nullopt;
    if (!fs::is_symlink(path, ignored)) return path;
    path = path.parent_path() / fs::read_symlink(path);
  }
  throw_error(ELOOP);
}

void copy_access_list([[maybe_unused]] const fs::path& from, [[maybe_unused]] int to) {
#ifdef __linux__
  constexpr const char* kName = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(from.c_str(), kName, list.data(), list.size());
  if (size > 0) {
    checked([&] { return fsetxattr(to, kName, list.data(), size, 0); });
  } else {
    fremovexattr(to, kName);  // It may have inherited one from its folder.
  }
#endif
}

void copy_permissions(const fs::path& from, const struct stat& old, int to) {
  copy_access_list(from, to);
  mode_t mode = old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  // Only root may keep another user as the owner, and only a member may keep the group. A new group gets no more than
  // everybody has.
  if (fchown(to, old.st_uid, old.st_gid) != 0 && fchown(to, static_cast<uid_t>(-1), old.st_gid) != 0)
    mode &= ~S_IRWXG | (mode & S_IRWXO) << 3U;
  fchmod(to, mode);  // It fails on file systems that have no permissions to keep, such as FAT.
}

// Creates a file under a new name that begins with `stem`, and renames it to `path` once it is whole. It gets the
// permissions of `old` if there is one.
void write_and_rename(const fs::path& path, const std::string& stem, mode_t mode, const struct stat* old,
                      std::string_view contents) {
  // A write past `ulimit -f` would end the process with a signal.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && contents.size() > limit.rlim_cur) throw_error(EFBIG);
  static std::atomic<unsigned> serial = 0;
  std::string temporary;
  int number = -1;
  while (number < 0) {
    temporary = fmt::format("{}.{}-{}.tmp", stem, getpid(), serial++);
    number = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (number < 0 && errno != EEXIST && errno != EINTR) throw_error();
  }
  try {
    Descriptor file(number);
    if (old != nullptr) copy_permissions(path, *old, number);
    file.write_and_close(contents);
    if (std::rename(temporary.c_str(), path.c_str()) != 0) throw_error();
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

fs::path native_path(std::string_view path) { return path; }

std::string path_string(const fs::path& path) { return path.native(); }

InputFile::InputFile(const std::string& path)
    : handle_(checked([&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); })) {}

InputFile::~InputFile() { close(static_cast<int>(handle_)); }

std::optional<uint64_t> InputFile::size() const {
  struct stat status {};
  if (fstat(static_cast<int>(handle_), &status) != 0) throw_error();
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

size_t InputFile::read(std::span<std::byte> to) const {
  return transfer(to.size(),
                  [&](size_t done, size_t count) { return ::read(static_cast<int>(handle_), &to[done], count); });
}

size_t InputFile::read_at(uint64_t offset, std::span<std::byte> to) const {
  return transfer(to.size(), [&](size_t done, size_t count) {
    return pread(static_cast<int>(handle_), &to[done], count, static_cast<off_t>(offset + done));
  });
}

Mapping InputFile::map() const {
  const std::optional<uint64_t> bytes = size();
  if (!bytes) throw_error(ENODEV);
  if (*bytes == 0) return {};
  if (std::cmp_greater(*bytes, std::numeric_limits<size_t>::max())) throw_error(EFBIG);
  const auto length = static_cast<size_t>(*bytes);
  void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, static_cast<int>(handle_), 0);
  if (start == MAP_FAILED) throw_error();
  return {std::shared_ptr<void>(start, [length](void* address) { munmap(address, length); }),
          {static_cast<const std::byte*>(start), length}};
}

void replace_file(const std::string& path, std::string_view contents) {
  // The system follows the links first, as it may forbid one, such as another user's in /tmp.
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) throw_error();
  const std::optional<fs::path> target = exists && !S_ISREG(old.st_mode) ? std::nullopt : link_target(path);
  if (!target) {
    Descriptor(checked([&] { return open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC); })).write_and_close(contents);
    return;
  }
  // The target's own name may leave no room for a suffix.
  write_and_rename(*target, target->parent_path() / ".litefuse", exists ? kOwnerOnly : kNewFileMode,
                   exists ? &old : nullptr, contents);
}

void make_private_folders(const std::string& folder) {
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), S_IRWXU);
  }
}

void write_private_file(const std::string& path, std::string_view contents) try {
  write_and_rename(path, path, kOwnerOnly, nullptr, contents);
} catch (const std::system_error&) {
}

std::optional<std::string> read_private_file(const std::string& path, int64_t max_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > max_bytes) return std::nullopt;
  if ((status.st_uid != geteuid() && status.st_uid != 0) || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return std::nullopt;
  std::string contents(status.st_size, '\0');
  if (read(file.get(), contents.data(), contents.size()) != status.st_size) return std::nullopt;
  futimens(file.get(), nullptr);
  return contents;
}

std::optional<std::string> cache_home() {
  if (auto folder = environment("XDG_CACHE_HOME")) return folder;
  if (const auto home = environment("HOME")) return *home + (kIsApple ? "/Library/Caches" : "/.cache");
  return std::nullopt;
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): litefuse never sets one.
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::vector<std::string> arguments(int argc, char** argv) { return {argv + std::min(argc, 1), argv + argc}; }

void* open_library(const std::string& name) {
  if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  const char* error = dlerror();  // NOLINT(concurrency-mt-unsafe): its state belongs to the thread.
  const std::string cause = error != nullptr ? error : "cannot load " + name;
  // Some vendors' drivers load only into the linker namespace for hardware libraries.
  void* support = kIsAndroid ? dlopen("libvndksupport.so", RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (void* load = support != nullptr ? dlsym(support, "android_load_sphal_library") : nullptr) {
    if (void* library = reinterpret_cast<void* (*)(const char*, int)>(load)(name.c_str(), RTLD_NOW | RTLD_LOCAL))
      return library;
  }
  fail("{}", cause);
}

void* open_program() { return dlopen(nullptr, RTLD_NOW); }

void* find_symbol(void* library, const char* symbol) { return dlsym(library, symbol); }

std::optional<std::string> library_containing(const void* address) {
  Dl_info library{};
  if (dladdr(address, &library) == 0 || library.dli_fname == nullptr) return std::nullopt;
  return library.dli_fname;
}

void on_fork(void (*before)(), void (*in_child)()) {
  if (const int code = pthread_atfork(before, nullptr, in_child); code != 0) throw_error(code);
}

std::string system_version() {
  utsname system{};
  uname(&system);
  return system.version;
}

int64_t physical_memory_bytes() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

bool stderr_is_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace litefuse::os
