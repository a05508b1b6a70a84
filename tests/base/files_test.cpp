#include "base/files.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <span>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/os.h"
#include "base/scratch.h"

#ifndef _WIN32
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

namespace litefuse {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  auto file_count() const { return std::distance(fs::directory_iterator(folder_), {}); }

 private:
  std::string folder_ = test::new_folder();
};

#ifndef _WIN32
// Makes a write of more bytes fail.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(Files, ReplacingKeepsThePermissions) {
  replace_file(path("out"), "first");
  fs::create_symlink("out", path("link"));
  for (const char* name : {"out", "link"}) {
    for (const int mode : {0600, 0664, 0444, 0750}) {
      fs::permissions(path("out"), static_cast<fs::perms>(mode));
      replace_file(path(name), std::to_string(mode));
      EXPECT_EQ(static_cast<int>(fs::status(path("out")).permissions()), mode);
      EXPECT_EQ(read_whole_file(path("out")), std::to_string(mode));
    }
  }
}

TEST_F(Files, ReplacingKeepsTheOwner) {
  replace_file(path("out"), "old");
  if (chown(path("out").c_str(), 1234, 5678) != 0) GTEST_SKIP() << "only root can give a file away";
  replace_file(path("out"), "new");
  struct stat status {};
  ASSERT_EQ(stat(path("out").c_str(), &status), 0);
  EXPECT_EQ(status.st_uid, 1234);
  EXPECT_EQ(status.st_gid, 5678);
}

TEST_F(Files, ANewFileFollowsTheUmaskAndMayHaveTheLongestName) {
  const std::string name = path(std::string(255, 'n'));
  const mode_t before = umask(027);
  replace_file(name, "new");
  umask(before);
  EXPECT_EQ(static_cast<int>(fs::status(name).permissions()), 0640);
}

TEST_F(Files, LinksStayEvenIfTheirTargetIsNew) {
  fs::create_directory(path("sub"));
  fs::create_symlink("../out", path("sub/inner"));
  fs::create_symlink("sub/inner", path("outer"));
  for (const char* contents : {"first", "second"}) {
    replace_file(path("outer"), contents);
    EXPECT_EQ(read_whole_file(path("out")), contents);
    EXPECT_TRUE(fs::is_symlink(path("outer")) && fs::is_symlink(path("sub/inner")));
  }
  fs::create_symlink("loop", path("loop"));
  EXPECT_THROW(replace_file(path("loop"), ""), RunError);
}

TEST_F(Files, AFailedWriteKeepsTheOldFileAndLeavesNoOther) {
  replace_file(path("out"), "old");
  fs::create_symlink("out", path("link"));
  fs::create_symlink("absent", path("dangling"));
  for (const char* name : {"out", "link", "dangling"}) {
    EXPECT_THROW((FileSizeLimit(4), replace_file(path(name), "too long")), RunError);
    EXPECT_EQ(read_whole_file(path("out")), "old");
    EXPECT_EQ(file_count(), 3);
  }
}

TEST_F(Files, AnOpenDescriptorIsWrittenInPlace) {
  const int number = open(path("out").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  replace_file("/dev/fd/" + std::to_string(number), "new");
  std::string seen(3, '\0');
  EXPECT_EQ(pread(number, seen.data(), seen.size(), 0), 3);
  EXPECT_EQ(seen, "new");
  close(number);
}
#endif

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

TEST_F(Files, NamesAreUtf8) {
  const std::string folder = path("été 模型 🙂");
  os::make_private_folders(folder + "/inner");
  for (const char* contents : {"first", "second"}) {
    replace_file(folder + "/ü.txt", contents);
    EXPECT_EQ(read_whole_file(folder + "/ü.txt"), contents);
    os::write_private_file(folder + "/inner/ß", contents);
    EXPECT_EQ(os::read_private_file(folder + "/inner/ß", 100), contents);
  }
  EXPECT_TRUE(fs::exists(os::native_path(path("")) / u8"été 模型 🙂" / u8"ü.txt"));
  test::set_variable("LITEFUSE_TEST_TEXT", folder);
  EXPECT_EQ(environment("LITEFUSE_TEST_TEXT"), folder);
}

TEST_F(Files, APathMayBeLongerThanWindowsTakesByDefault) {
  const std::string top = path(std::string(150, 'a'));
  const std::string file = top + "/" + std::string(150, 'b') + "/out";
  os::make_private_folders(file.substr(0, file.rfind('/')));
  replace_file(file, "deep");
  EXPECT_EQ(read_whole_file(file), "deep");
  fs::rename(top, path("short"));  // So that the standard library can remove it.
}

TEST_F(Files, ReadingAndMappingGiveTheContents) {
  for (const size_t size : {0, 1, 65536, (8 << 20) + 3}) {
    std::string contents(size, '\0');
    for (size_t i = 0; i < size; i += 1021) contents[i] = static_cast<char>(1 + i % 251);
    replace_file(path("in"), contents);
    EXPECT_TRUE(read_whole_file(path("in")) == contents);
    EXPECT_TRUE(text_of(read_large_file(path("in")).bytes) == contents);
    const os::Mapping mapping = os::InputFile(path("in")).map();
    if (!os::kIsWindows) replace_file(path("in"), "another file");  // Windows refuses that while it is mapped.
    EXPECT_TRUE(text_of(mapping.bytes) == contents);
  }
  EXPECT_THROW(read_large_file(path("absent")), InputError);
  EXPECT_THROW(read_whole_file(path("")), InputError);
  EXPECT_THROW(os::InputFile(path("")).map(), std::system_error);
}

}  // namespace
}  // namespace litefuse
