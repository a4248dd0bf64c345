// The cache of compiled CUDA kernels. Only the last test needs a GPU.
#if SPILLWAY_HAS_CUDA

#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <optional>
#include <spillway/spillway.hpp>
#include <string>
#include <thread>
#include <vector>

#include "kernels/fused/cuda/compiler.hpp"
#include "kernels/fused/cuda/disk_cache.hpp"
#include "tests/support/gpu.hpp"
#include "tests/support/scratch_folder.hpp"

namespace spillway::kernels::cuda {
namespace {

namespace fs = std::filesystem;
using test::ScratchFolder;
using testing::HasSubstr;

TEST(KernelCache, TheKeyCoversSourceArchitectureCompilerAndHeaders) {
  EXPECT_EQ(compilation_key("a", 90), compilation_key("a", 90));
  EXPECT_NE(compilation_key("a", 90), compilation_key("b", 90));
  EXPECT_NE(compilation_key("a", 90), compilation_key("a", 80));
  EXPECT_THAT(compilation_key("a", 90), testing::AllOf(HasSubstr("NVRTC "), HasSubstr("philox")));
}

TEST(KernelCache, FindsWhatAnEarlierOneStored) {
  const ScratchFolder scratch;
  const fs::path folder = scratch.path() / "made" / "on demand";
  const std::string code("with\0zero", 9);
  EXPECT_EQ(DiskCache(folder).find("key"), std::nullopt);
  DiskCache(folder).store("key", code);
  EXPECT_EQ(DiskCache(folder).find("key"), code);
  EXPECT_EQ(DiskCache(folder).find("another key"), std::nullopt);
  EXPECT_EQ(scratch.files().size(), 1U);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
}

TEST(KernelCache, ADamagedEntryIsAMissAndIsReplaced) {
  const ScratchFolder scratch;
  const DiskCache cache(scratch.path());
  cache.store("key", "the code");
  const fs::path entry = scratch.files().at(0);
  const std::uintmax_t size = fs::file_size(entry);
  test::damage(entry, static_cast<std::int64_t>(size - 1));
  EXPECT_EQ(cache.find("key"), std::nullopt);
  for (const std::uintmax_t length : {size - 1, std::uintmax_t{5}, std::uintmax_t{0}}) {
    cache.store("key", "the code");
    ASSERT_EQ(cache.find("key"), "the code");
    fs::resize_file(entry, length);
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
}

TEST(KernelCache, TheEntryUnusedForLongestMakesWay) {
  const ScratchFolder scratch;
  std::ofstream(scratch.path() / "notes") << std::string(9000, 'n');
  const DiskCache cache(scratch.path(), 2500);
  const std::string code(1000, 'c');
  cache.store("first", code);
  cache.store("second", code);
  for (const fs::path& file : scratch.files()) {
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  }
  ASSERT_EQ(cache.find("first"), code);
  cache.store("third", code);
  EXPECT_EQ(cache.find("first"), code);
  EXPECT_EQ(cache.find("second"), std::nullopt);
  EXPECT_EQ(cache.find("third"), code);
  EXPECT_TRUE(fs::exists(scratch.path() / "notes"));
}

// The writers share nothing but the folder, as processes do.
TEST(KernelCache, WritersAtOnceLeaveOnlyWholeEntries) {
  const ScratchFolder scratch;
  const auto code_for = [](int key) { return std::string(20000, static_cast<char>('a' + key)); };
  std::atomic<int> hits = 0;
  {
    std::vector<std::jthread> writers;
    writers.reserve(4);
    for (int writer = 0; writer < 4; ++writer) {
      writers.emplace_back([&] {
        const DiskCache cache(scratch.path(), 130000);
        for (int turn = 0; turn < 200; ++turn) {
          cache.store(std::to_string(turn % 9), code_for(turn % 9));
          const auto found = cache.find(std::to_string(turn % 7));
          EXPECT_EQ(found.value_or(code_for(turn % 7)), code_for(turn % 7));
          hits += found ? 1 : 0;
        }
      });
    }
  }
  EXPECT_GT(hits, 0);
  EXPECT_LE(scratch.files().size(), 6U);
}

TEST(KernelCache, AFolderThatCannotBeMadeKeepsNothing) {
  const ScratchFolder scratch;
  std::ofstream(scratch.path() / "file") << "in the way";
  for (const fs::path& folder :
       {fs::path(), scratch.path() / "file", scratch.path() / "file/under"}) {
    const DiskCache cache(folder);
    cache.store("key", "code");
    EXPECT_EQ(cache.find("key"), std::nullopt) << folder;
  }
}

TEST(KernelCache, AFolderThatOthersCanWriteIsNotUsed) {
  const ScratchFolder scratch;
  DiskCache(scratch.path()).store("key", "code");
  for (const fs::perms shared : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(scratch.path(), fs::perms::owner_all | shared);
    const DiskCache cache(scratch.path());
    EXPECT_EQ(cache.find("key"), std::nullopt);
    cache.store("another key", "code");
    EXPECT_EQ(scratch.files().size(), 1U);
  }
}

TEST(KernelCache, AFolderThatOthersCanReplaceIsNotUsed) {
  const ScratchFolder scratch;
  const fs::path folder = scratch.path() / "kernels";
  DiskCache(folder).store("key", "code");
  fs::permissions(scratch.path(), fs::perms::all);
  EXPECT_EQ(DiskCache(folder).find("key"), std::nullopt);
  fs::permissions(scratch.path(), fs::perms::all | fs::perms::sticky_bit);
  EXPECT_EQ(DiskCache(folder).find("key"), "code");
}

TEST(GpuKernelCache, ASecondRuntimeCompilesNothing) {
  SPILLWAY_REQUIRE_GPU();
  const ScratchFolder scratch;
  const auto run = [&](double factor) {
    Runtime runtime(
        {.devices = "cuda:0", .split = 1, .device_memory = 64_MiB, .cache_dir = scratch.path()});
    EXPECT_EQ(sum(runtime.from_rows<double>({{1, 2}, {3, 4}}) * factor).item(), 10 * factor);
  };
  run(3);
  const std::vector<fs::path> files = scratch.files();
  ASSERT_FALSE(files.empty());
  const ScratchFolder elsewhere;  // An entry that is compiled again is a new file.
  fs::create_hard_link(files[0], elsewhere.path() / "first");
  run(5);
  EXPECT_EQ(scratch.files(), files);
  EXPECT_TRUE(fs::equivalent(files[0], elsewhere.path() / "first"));

  test::damage(files[0], 100);
  run(7);
}

}  // namespace
}  // namespace spillway::kernels::cuda

#endif
