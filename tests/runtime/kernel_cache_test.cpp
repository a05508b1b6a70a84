#include "runtime/exec/kernel_cache.h"

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/scratch.h"
#include "litefuse/litefuse.h"
#include "runtime/exec/kernel_loader.h"

#ifndef _WIN32
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace litefuse {
namespace {

namespace fs = std::filesystem;

class BinaryCacheTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }
  std::string only_file() const { return std::filesystem::directory_iterator(folder + "/nested")->path().string(); }

  std::string root = test::new_folder();
  std::string folder = root + "/cache";
  KernelCache cache{folder + "/nested"};
};

TEST_F(BinaryCacheTest, GivesBackWhatWasStoredUnderTheSameKey) {
  const std::string binary("a\0b", 3);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.store("key", binary);
  EXPECT_EQ(cache.find("key"), binary);
  EXPECT_EQ(cache.find("ke"), std::nullopt);
}

TEST_F(BinaryCacheTest, EveryTruncationAndEveryChangedByteIsAMiss) {
  cache.store("key", "binary");
  const std::string path = only_file();
  const std::string whole = read_whole_file(path);
  for (size_t i = 0; i < whole.size(); ++i) {
    replace_file(path, whole.substr(0, i));
    EXPECT_EQ(cache.find("key"), std::nullopt) << i;
    std::string changed = whole;
    ++changed[i];
    replace_file(path, changed);
    EXPECT_EQ(cache.find("key"), std::nullopt) << i;
  }
  cache.store("key", "binary");
  EXPECT_EQ(cache.find("key"), "binary");
}

TEST_F(BinaryCacheTest, AProgramMayChooseTheFolder) {
  const std::string usual = user_cache_folder();
  set_cache_folder(folder);
  EXPECT_EQ(user_cache_folder(), folder);
  set_cache_folder("");
  EXPECT_EQ(user_cache_folder(), usual);
}

TEST_F(BinaryCacheTest, AFileOfAnotherKeyIsAMiss) {
  cache.store("one", "binary");
  const std::string other = read_whole_file(only_file());
  std::filesystem::remove(only_file());
  cache.store("two", "binary");
  replace_file(only_file(), other);
  EXPECT_EQ(cache.find("two"), std::nullopt);
}

TEST_F(BinaryCacheTest, AFolderThatCannotBeMadeIsAMiss) {
  replace_file(folder, "a file is in the way");
  cache.store("key", "binary");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

#ifndef _WIN32
TEST_F(BinaryCacheTest, IsPrivateAndTakesNothingThatOthersCouldHaveWritten) {
  cache.store("key", "binary");
  const std::string path = only_file();
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(path, fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(BinaryCacheTest, NeitherFollowsALinkNorWaitsForAPipe) {
  cache.store("key", "binary");
  const std::string path = only_file();
  fs::rename(path, folder + "/elsewhere");
  const std::string elsewhere = read_whole_file(folder + "/elsewhere");
  fs::create_symlink(folder + "/elsewhere", path);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.store("key", "another");
  EXPECT_EQ(read_whole_file(folder + "/elsewhere"), elsewhere);
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}
#endif

TEST_F(BinaryCacheTest, StaysWithinItsLimitByDroppingWhatIsNotUsed) {
  constexpr int64_t kLimit = 200'000;
  const KernelCache small(folder, kLimit);
  const std::string binary(5000, 'x');
  small.store("used", binary);
  const std::string orphan = folder + "/0123456789abcdef.bin.a1B2c3";
  const std::string foreign = folder + "/notes.bin";
  for (const std::string& path : {orphan, foreign}) {
    replace_file(path, "");
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(2));
  }
  for (int i = 0; i < 200; ++i) {
    uintmax_t total = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      total += entry.file_size();
      fs::last_write_time(entry, entry.last_write_time() - std::chrono::seconds(1));
    }
    ASSERT_LE(total, kLimit);
    ASSERT_EQ(small.find("used"), binary) << i;
    small.store(std::to_string(i), binary);
  }
  EXPECT_EQ(small.find("0"), std::nullopt);
  EXPECT_EQ(small.find("199"), binary);
  EXPECT_FALSE(fs::exists(orphan));
  EXPECT_TRUE(fs::exists(foreign));
}

#ifndef _WIN32
TEST_F(BinaryCacheTest, AWriteThatFindsNoRoomLeavesTheOldFile) {
  cache.store("key", "binary");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight = {1000, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tight);
  cache.store("key", std::string(5000, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(cache.find("key"), "binary");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder + "/nested"), {}), 1);
}

TEST_F(BinaryCacheTest, ProcessesThatWriteAtOnceAndAreKilledLeaveWholeFiles) {
  const std::array<std::string, 2> binaries = {std::string(300'000, 'a'), std::string(200'000, 'b')};
  cache.store("key", binaries[0]);
  std::vector<pid_t> writers;
  for (const std::string& binary : binaries) {
    writers.push_back(fork());
    ASSERT_GE(writers.back(), 0);
    while (writers.back() == 0) cache.store("key", binary);
  }
  const auto expect_either = [&] {
    const std::string found = cache.find("key").value_or("");
    EXPECT_TRUE(found == binaries[0] || found == binaries[1]);
  };
  for (int i = 0; i < 100; ++i) expect_either();
  for (const pid_t writer : writers) {
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
  }
  expect_either();
}
#endif

// Its binaries are its generation, and it loads only those of the present one.
struct CompilerOnly final : Device {
  CompilerOnly() : Device({}) {}

  std::string compiler_identity() const override { return identity; }
  std::string compile(const KernelSource& /*source*/) const override {
    ++compiled;
    return generation;
  }
  std::unique_ptr<LoadedKernel> load(const KernelSource& /*source*/, const std::string& binary) override {
    if (binary != generation) fail("stale");
    return std::make_unique<LoadedKernel>();
  }
  std::unique_ptr<Buffer> allocate(int64_t /*bytes*/, BufferUse /*use*/) override { return nullptr; }
  std::unique_ptr<Recording> record(std::span<const Launch> /*launches*/) override { return nullptr; }
  void wait() override {}

  std::string identity = "one";
  std::string generation = "old";
  mutable int compiled = 0;
};

TEST_F(BinaryCacheTest, AKernelIsCompiledAgainOnlyIfSomethingChanged) {
  CompilerOnly device;
  ir::Kernel kernel{"first"};
  const auto compiles = [&] {
    EXPECT_NE(load_kernels(device, {&kernel, 1}, folder).at(0), nullptr);
    return std::exchange(device.compiled, 0) == 1;
  };
  EXPECT_TRUE(compiles());
  EXPECT_FALSE(compiles());
  for (std::string* part : {&kernel.name, &device.identity, &device.generation}) {
    *part = "other";
    EXPECT_TRUE(compiles());
    EXPECT_FALSE(compiles());
  }
  device.identity.clear();
  EXPECT_TRUE(compiles());
  EXPECT_TRUE(compiles());
}

}  // namespace
}  // namespace litefuse
