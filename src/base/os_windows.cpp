#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

// These need windows.h first.
#include <aclapi.h>
#include <sddl.h>
#include <shellapi.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/os.h"

namespace litefuse::os {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxTransferBytes = size_t{1} << 30U;
constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr std::wstring_view kDevicePrefix = LR"(\\.\)";
constexpr std::wstring_view kLongPrefix = LR"(\\?\)";

// Where the C library has a code of the same meaning, the message is then the one that other systems give.
[[noreturn]] void throw_error(DWORD code = GetLastError()) {
  const std::error_condition condition = std::system_category().default_error_condition(static_cast<int>(code));
  throw std::system_error(condition.value(), condition.category());
}

std::wstring to_utf16(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(std::wstring_view wide) {
  std::string text(3 * wide.size(), '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()), text.data(),
                                  static_cast<int>(text.size()), nullptr, nullptr));
  return text;
}

// For calls that fill a buffer and give the length, or at least the buffer's size if it is too small. Empty if it
// fails.
template <typename Call>
std::wstring text_from(const Call& call) {
  for (std::wstring text(MAX_PATH, L'\0');; text.resize(2 * text.size())) {
    const DWORD length = call(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
  }
}

// Absolute and with backslashes. A long one gets the prefix that lifts the limit of MAX_PATH.
std::wstring full_path(const fs::path& path) {
  constexpr size_t kRoomForSuffix = 48;
  std::wstring full =
      text_from([&](wchar_t* to, DWORD size) { return GetFullPathNameW(path.c_str(), size, to, nullptr); });
  if (full.size() < MAX_PATH - kRoomForSuffix || full.starts_with(kDevicePrefix) || full.starts_with(kLongPrefix))
    return full;
  return std::wstring(kLongPrefix) + (full.starts_with(LR"(\\)") ? L"UNC" + full.substr(1) : full);
}

std::wstring full_path_of(const std::string& path) { return full_path(native_path(path)); }

struct CloseFile {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, CloseFile>;

struct FreeLocal {
  void operator()(void* memory) const { LocalFree(memory); }
};
using LocalMemory = std::unique_ptr<void, FreeLocal>;

// Null if it fails.
Handle open_file(const std::wstring& path, DWORD access, DWORD disposition, DWORD flags = FILE_ATTRIBUTE_NORMAL,
                 void* permissions = nullptr) {
  SECURITY_ATTRIBUTES attributes = {sizeof attributes, permissions, FALSE};
  HANDLE file = CreateFileW(path.c_str(), access, kShareAll, &attributes, disposition, flags, nullptr);
  return Handle(file == INVALID_HANDLE_VALUE ? nullptr : file);
}

HANDLE as_handle(intptr_t number) { return reinterpret_cast<HANDLE>(number); }

// From the file's position, unless there is an offset.
size_t read_file(HANDLE file, std::optional<uint64_t> offset, std::span<std::byte> to) {
  size_t done = 0;
  while (done < to.size()) {
    OVERLAPPED where{};
    where.Offset = static_cast<DWORD>(offset.value_or(0) + done);
    where.OffsetHigh = static_cast<DWORD>((offset.value_or(0) + done) >> 32U);
    DWORD count = 0;
    const auto wanted = static_cast<DWORD>(std::min(to.size() - done, kMaxTransferBytes));
    if (!ReadFile(file, &to[done], wanted, &count, offset ? &where : nullptr)) {
      if (GetLastError() != ERROR_HANDLE_EOF && GetLastError() != ERROR_BROKEN_PIPE) throw_error();
    }
    if (count == 0) break;
    done += count;
  }
  return done;
}

void write_and_close(Handle file, std::string_view contents) {
  if (!file) throw_error();
  for (DWORD count = 0; !contents.empty(); contents.remove_prefix(count)) {
    const auto wanted = static_cast<DWORD>(std::min(contents.size(), kMaxTransferBytes));
    if (!WriteFile(file.get(), contents.data(), wanted, &count, nullptr)) throw_error();
    if (count == 0) throw_error(ERROR_WRITE_FAULT);
  }
  if (!CloseHandle(file.release())) throw_error();
}

// Creates a file under a new name that begins with `stem`, and renames it to `path` once it is whole. Without
// `permissions`, it has its folder's.
void write_and_rename(const std::wstring& path, const std::wstring& stem, void* permissions,
                      std::string_view contents) {
  static std::atomic<unsigned> serial = 0;
  std::wstring temporary;
  Handle file;
  while (!file) {
    temporary = stem + to_utf16(fmt::format(".{}-{}.tmp", GetCurrentProcessId(), serial++));
    file = open_file(temporary, GENERIC_WRITE, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, permissions);
    if (!file && GetLastError() != ERROR_FILE_EXISTS) throw_error();
  }
  try {
    write_and_close(std::move(file), contents);
    if (!MoveFileExW(temporary.c_str(), path.c_str(), MOVEFILE_REPLACE_EXISTING)) throw_error();
  } catch (...) {
    DeleteFileW(temporary.c_str());
    throw;
  }
}

// The file that `path` names after all symbolic links, which need not exist.
fs::path link_target(fs::path path) {
  constexpr int kMaxLinks = 63;
  for (int links = 0; links <= kMaxLinks; ++links) {
    std::error_code ignored;
    if (!fs::is_symlink(path, ignored)) return path;
    path = full_path(path.parent_path() / fs::read_symlink(path));
  }
  throw_error(ERROR_CANT_RESOLVE_FILENAME);
}

PSID this_user() {
  static const std::vector<std::byte> user = [] {
    HANDLE token = nullptr;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)) throw_error();
    const Handle owner(token);
    DWORD size = sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE;
    std::vector<std::byte> bytes(size);
    if (!GetTokenInformation(token, TokenUser, bytes.data(), size, &size)) throw_error();
    return bytes;
  }();
  return reinterpret_cast<const TOKEN_USER*>(user.data())->User.Sid;
}

// All access for this user, the system and the administrators, and none for others.
LocalMemory private_permissions() {
  wchar_t* user = nullptr;
  if (!ConvertSidToStringSidW(this_user(), &user)) throw_error();
  const LocalMemory owner(user);
  const std::wstring text = std::wstring(L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;") + user + L")";
  PSECURITY_DESCRIPTOR permissions = nullptr;
  if (!ConvertStringSecurityDescriptorToSecurityDescriptorW(text.c_str(), SDDL_REVISION_1, &permissions, nullptr))
    throw_error();
  return LocalMemory(permissions);
}

bool is_trusted(PSID who) {
  return EqualSid(who, this_user()) || IsWellKnownSid(who, WinLocalSystemSid) ||
         IsWellKnownSid(who, WinBuiltinAdministratorsSid);
}

bool others_may_write(HANDLE file) {
  constexpr DWORD kWriting = FILE_WRITE_DATA | FILE_APPEND_DATA | WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
  PSID owner = nullptr;
  PACL list = nullptr;
  PSECURITY_DESCRIPTOR permissions = nullptr;
  if (GetSecurityInfo(file, SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner, nullptr,
                      &list, nullptr, &permissions) != ERROR_SUCCESS)
    return true;
  const LocalMemory memory(permissions);
  if (owner == nullptr || list == nullptr || !is_trusted(owner)) return true;
  for (DWORD i = 0; i < list->AceCount; ++i) {
    void* address = nullptr;
    if (!GetAce(list, i, &address)) return true;
    auto* entry = static_cast<ACCESS_ALLOWED_ACE*>(address);
    if (entry->Header.AceType == ACCESS_DENIED_ACE_TYPE || (entry->Mask & kWriting) == 0) continue;
    if (entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE || !is_trusted(&entry->SidStart)) return true;
  }
  return false;
}

HMODULE module_containing(const void* address, DWORD flags) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags, static_cast<LPCWSTR>(address), &module);
  return module;
}

}  // namespace

fs::path native_path(std::string_view path) { return to_utf16(path); }

std::string path_string(const fs::path& path) { return to_utf8(path.native()); }

InputFile::InputFile(const std::string& path)
    : handle_(reinterpret_cast<intptr_t>(open_file(full_path_of(path), GENERIC_READ, OPEN_EXISTING).release())) {
  if (handle_ != 0) return;
  const DWORD code = GetLastError();
  if (std::error_code ignored; fs::is_directory(native_path(path), ignored))
    throw std::system_error(std::make_error_code(std::errc::is_a_directory));  // Windows says that access is denied.
  throw_error(code);
}

InputFile::~InputFile() { CloseHandle(as_handle(handle_)); }

std::optional<uint64_t> InputFile::size() const {
  if (GetFileType(as_handle(handle_)) != FILE_TYPE_DISK) return std::nullopt;
  LARGE_INTEGER size{};
  if (!GetFileSizeEx(as_handle(handle_), &size)) throw_error();
  return size.QuadPart;
}

size_t InputFile::read(std::span<std::byte> to) const { return read_file(as_handle(handle_), std::nullopt, to); }

size_t InputFile::read_at(uint64_t offset, std::span<std::byte> to) const {
  return read_file(as_handle(handle_), offset, to);
}

Mapping InputFile::map() const {
  const std::optional<uint64_t> bytes = size();
  if (!bytes) throw_error(ERROR_NOT_SUPPORTED);
  if (*bytes == 0) return {};
  if (std::cmp_greater(*bytes, std::numeric_limits<size_t>::max())) throw_error(ERROR_FILE_TOO_LARGE);
  const Handle mapping(CreateFileMappingW(as_handle(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr));
  void* start = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, 0) : nullptr;
  if (start == nullptr) throw_error();
  return {std::shared_ptr<void>(start, [](void* address) { UnmapViewOfFile(address); }),
          {static_cast<const std::byte*>(start), static_cast<size_t>(*bytes)}};
}

void replace_file(const std::string& path, std::string_view contents) {
  const std::wstring full = full_path_of(path);
  if (full.starts_with(kDevicePrefix)) return write_and_close(open_file(full, GENERIC_WRITE, OPEN_EXISTING), contents);
  const fs::path target = link_target(full);
  // It stays null for a new file, and on file systems that have no permissions to keep.
  PSECURITY_DESCRIPTOR permissions = nullptr;
  if (const Handle old = open_file(target.native(), READ_CONTROL, OPEN_EXISTING)) {
    GetSecurityInfo(old.get(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr, nullptr, nullptr,
                    &permissions);
  }
  const LocalMemory memory(permissions);
  // The target's own name may leave no room for a suffix.
  write_and_rename(target.native(), full_path(target.parent_path() / ".litefuse"), permissions, contents);
}

void make_private_folders(const std::string& folder) try {
  const LocalMemory permissions = private_permissions();
  SECURITY_ATTRIBUTES attributes = {sizeof attributes, permissions.get(), FALSE};
  const std::wstring full = full_path_of(folder);
  for (size_t end = 0; end != std::wstring::npos;) {
    end = full.find(L'\\', end + 1);
    CreateDirectoryW(full.substr(0, end).c_str(), &attributes);
  }
} catch (const std::system_error&) {
}

void write_private_file(const std::string& path, std::string_view contents) try {
  const std::wstring full = full_path_of(path);
  write_and_rename(full, full, private_permissions().get(), contents);
} catch (const std::system_error&) {
}

std::optional<std::string> read_private_file(const std::string& path, int64_t max_bytes) try {
  const std::wstring full = full_path_of(path);
  const Handle file = open_file(full, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
  BY_HANDLE_FILE_INFORMATION status{};
  if (!file || !GetFileInformationByHandle(file.get(), &status)) return std::nullopt;
  const uint64_t size = uint64_t{status.nFileSizeHigh} << 32U | status.nFileSizeLow;
  const bool is_link = (status.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
  if (is_link || std::cmp_greater(size, max_bytes) || others_may_write(file.get())) return std::nullopt;
  std::string contents(static_cast<size_t>(size), '\0');
  if (read_file(file.get(), 0, std::as_writable_bytes(std::span(contents))) != size) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(full, fs::file_time_type::clock::now(), ignored);
  return contents;
} catch (const std::system_error&) {
  return std::nullopt;
}

std::optional<std::string> cache_home() { return environment("LOCALAPPDATA"); }

std::optional<std::string> environment(const char* name) {
  const std::wstring key = to_utf16(name);
  const std::wstring value =
      text_from([&](wchar_t* to, DWORD size) { return GetEnvironmentVariableW(key.c_str(), to, size); });
  if (value.empty()) return std::nullopt;
  return to_utf8(value);
}

std::vector<std::string> arguments(int /*argc*/, char** /*argv*/) {
  int count = 0;
  wchar_t** words = CommandLineToArgvW(GetCommandLineW(), &count);
  if (words == nullptr) throw_error();
  const LocalMemory memory(words);
  std::vector<std::string> list;
  for (int i = 1; i < count; ++i) list.push_back(to_utf8(words[i]));
  return list;
}

void* open_library(const std::string& name) {
  // A driver's threads may outlive whoever loaded litefuse, which therefore stays too.
  module_containing(&kMaxTransferBytes, GET_MODULE_HANDLE_EX_FLAG_PIN);
  // A bare name is looked for beside the program and in the system's folder, but never in the working one.
  const bool is_path = native_path(name).has_parent_path();
  const std::wstring file = is_path ? full_path_of(name) : to_utf16(name);
  const DWORD search = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_path ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
  if (HMODULE library = LoadLibraryExW(file.c_str(), nullptr, search)) return library;
  const DWORD code = GetLastError();
  if (code == ERROR_MOD_NOT_FOUND) fail("{}, or a library that it needs, is not installed", name);
  fail("cannot load {} (error {})", name, code);
}

void* open_program() { return GetModuleHandleW(nullptr); }

void* find_symbol(void* library, const char* symbol) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), symbol));
}

std::optional<std::string> library_containing(const void* address) {
  HMODULE module = module_containing(address, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
  if (module == nullptr) return std::nullopt;
  return to_utf8(text_from([&](wchar_t* to, DWORD size) { return GetModuleFileNameW(module, to, size); }));
}

void on_fork(void (* /*before*/)(), void (* /*in_child*/)()) {}

std::string system_version() {
  // GetVersionEx gives the version that the program's manifest names.
  using Query = LONG(WINAPI*)(OSVERSIONINFOW*);
  OSVERSIONINFOW version = {sizeof version};
  reinterpret_cast<Query>(find_symbol(GetModuleHandleW(L"ntdll.dll"), "RtlGetVersion"))(&version);
  return fmt::format("Windows {}.{}.{}", version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber);
}

int64_t physical_memory_bytes() {
  MEMORYSTATUSEX status = {sizeof status};
  if (!GlobalMemoryStatusEx(&status)) throw_error();
  return static_cast<int64_t>(status.ullTotalPhys);
}

bool stderr_is_terminal() {
  // A console takes escape sequences only once it is asked to.
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) && SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

}  // namespace litefuse::os
