// The disk tier as a user meets it: its file, its failures, its settings and the report.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/core/settings.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"

namespace spillway::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

SPILLWAY_PRESSURE_SUITE(Spilling);

TEST_P(Spilling, HostTransfersLargerThanTheDevicesGoThroughTheDisk) {
  start({.device = 24, .host = 8, .disk = 256, .split = 2});
  for (const Extents extents : {Extents{60'001, 63}, Extents{1501, 2003}}) {
    reset_stats();
    const Counting x = upload_counting(rt(), extents);
    EXPECT_TRUE(x.reads_back());
    EXPECT_GT(settled_stats().bytes_from_disk, 0U);
    EXPECT_TRUE(x.adds_up());

    std::vector<double> turned(static_cast<std::size_t>(extents.rows * extents.cols));
    x.matrix.t().copy_to(turned);
    Index wrong = 0;
    for (Index i = 0; i < std::ssize(turned); ++i) {
      const Index source = i % extents.rows * extents.cols + i / extents.rows;
      wrong += turned[i] == static_cast<double>(source) ? 0 : 1;
    }
    EXPECT_EQ(wrong, 0);
    EXPECT_THROW(x.matrix.copy_to(std::span(turned).subspan(1)), ShapeError);
  }
}

TEST_P(Spilling, BlocksOfSeveralChunksSurvive) {
  start({.device = 4, .disk = 8, .block_size = 16_MiB});
  constexpr Extents extents{7 * 16'384 + 5, 67};  // blocks of 8.4 MiB
  const Counting x = upload_counting(rt(), extents);
  ASSERT_GT(locate(x.matrix).front().size.count, (8_MiB).count);
  offload(x.matrix);
  EXPECT_EQ(x.matrix.at(10'000, 3), 10'000 * extents.cols + 3);
  EXPECT_TRUE(x.reads_back());
  EXPECT_TRUE(x.adds_up());
}

TEST_P(Spilling, TheFileIsPrivateAndHasNoName) {
  start({.device = 24, .disk = 64});
  const Counting x = panels(48);
  const fs::path file = spill_folder().open_file();
  EXPECT_GT(fs::file_size(file), 0U);
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::hard_link_count(file), 0U);
  EXPECT_TRUE(fs::is_empty(spill_folder().path()));
}

TEST_P(Spilling, SpaceIsReusedAsBlocksDie) {
  start({.device = 24, .disk = 1024});
  for (int turn = 0; turn < 10; ++turn) {
    const Counting x = panels(16, turn);
    offload(x.matrix);
    EXPECT_TRUE(x.reads_back());
  }
  EXPECT_EQ(settled_stats().bytes_to_disk, 160 * panel_size.count);
  // A disk thread may let go of a block a moment after its matrix has died.
  EXPECT_LE(fs::file_size(spill_folder().open_file()), 20 * panel_size.count);
}

TEST_P(Spilling, ABadChecksumFailsOnlyTheValuesThatNeedTheBlock) {
  start({.device = 24, .disk = 64});
  const Counting harmed = panels(8);
  const Counting other = panels(8, 5);
  offload(harmed.matrix);
  offload(other.matrix);
  damage(spill_folder().open_file(), 1000);

  const auto explains = AllOf(HasSubstr("checksum"), HasSubstr(spill_folder().path().string()));
  EXPECT_THAT(failure_of<FileError>([&] { return harmed.reads_back(); }), explains);
  const Matrix<double> bad = sum(harmed.matrix);
  const Counting good{other.matrix + 1, 6};
  eval(bad, good.matrix);
  EXPECT_THAT(failure_of<FileError>([&] { return bad.item(); }), explains);
  EXPECT_THAT(failure_of<FileError>([&] { return (bad + 1).item(); }), explains);
  EXPECT_THAT(failure_of<FileError>([&] { return keep_resident(harmed.matrix); }), explains);
  EXPECT_TRUE(good.reads_back());
  EXPECT_TRUE(other.adds_up());
  EXPECT_EQ(harmed.matrix.at(panel_rows, 0), panel_rows * panel_cols);
}

TEST_P(Spilling, AShortReadFailsOnlyTheValuesThatNeedTheBlock) {
  start({.device = 24, .disk = 64});
  const Counting other = panels(8, 5);
  const Counting harmed = panels(8);
  offload(other.matrix);
  offload(harmed.matrix);
  fs::resize_file(spill_folder().open_file(), 12 * panel_size.count + 100);

  const auto explains = AllOf(HasSubstr("spill file"), HasSubstr("ends after"));
  EXPECT_THAT(failure_of<FileError>([&] { return harmed.reads_back(); }), explains);
  EXPECT_THAT(failure_of<FileError>([&] { return harmed.adds_up(); }), explains);
  EXPECT_TRUE(other.adds_up());
  EXPECT_TRUE(panels(40).adds_up());
}

/// Makes this process's writes fail past an offset, as a full disk would.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(Bytes size) {
    EXPECT_EQ(getrlimit(RLIMIT_FSIZE, &previous_), 0);
    const rlimit lowered{size.count, previous_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &lowered), 0);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &previous_); }

 private:
  rlimit previous_{};
};

TEST_P(Spilling, AFullDiskGivesAClearErrorAndLosesNothing) {
  start({.device = 24, .disk = 1024});
  const Counting earlier = panels(32);
  const auto generate = [&] {
    return rt().random_uniform<double>(40 * panel_rows, panel_cols, 1).to_vector();
  };
  std::string from_task;
  std::string from_upload;
  {
    const FileSizeLimit limit(Bytes(16 * panel_size.count + 100));
    from_task = failure_of<OutOfMemory>(generate);
    from_upload = failure_of<OutOfMemory>([&] { return panels(40); });
  }
  const auto explains = AllOf(HasSubstr("writing the spill file"), HasSubstr("File too large"),
                              HasSubstr(spill_folder().path().string()));
  EXPECT_THAT(from_task, explains);
  EXPECT_THAT(from_upload, explains);
  EXPECT_TRUE(earlier.reads_back());
  EXPECT_NO_THROW(generate());
  EXPECT_TRUE(earlier.adds_up());
}

TEST_P(Spilling, TheReportCoversEveryTierAndTheLongestOperations) {
  Options reporting = options_for({.device = 24, .host = 8, .disk = 128, .split = 2});
  reporting.stats.reset();
  const ScopedVariable stats("SPILLWAY_STATS", "1");
  testing::internal::CaptureStderr();
  {
    Runtime runtime(reporting);
    EXPECT_TRUE(upload_counting(runtime, {80 * panel_rows, panel_cols}).adds_up());
  }
  const std::string report = testing::internal::GetCapturedStderr();
  const std::string some = "[1-9][0-9]*";
  const std::string size = " +" + some + "\\.[0-9]+ [KM]iB";
  const std::string flow = size + " in +[0-9.]+ ms \\([0-9.]+ GB/s\\)\n";
  const std::string counts = "; " + some + " allocations, [0-9]+ reuses, ";
  const std::string device = "[^\n]*: " + some + " tasks\n  peak" + size + " of 6.00 MiB" + counts +
                             some + " evictions\n  from host" + flow + "  to host" + flow +
                             "  from peers";
  EXPECT_THAT(report, HasSubstr("blocks of up to 256.00 KiB"));
  EXPECT_THAT(report, ContainsRegex("device 0" + device));
  EXPECT_THAT(report, ContainsRegex("device 1" + device));
  EXPECT_THAT(report, ContainsRegex("\nhost\n  peak" + size + " of 2.00 MiB" + counts));
  EXPECT_THAT(report, HasSubstr("disk, " + spill_folder().path().string()));
  EXPECT_THAT(report, ContainsRegex(" of 32.00 MiB" + counts + "[0-9]+ evictions\n  written" +
                                    flow + "  read" + flow));
  EXPECT_THAT(report, ContainsRegex("longest operations\n.* ms +80 tasks  [^\n]*sum"));
}

void spill_and_die() {
  Runtime runtime({.devices = "cpu",
                   .split = 1,
                   .device_memory = 1_MiB,
                   .host_memory = Bytes(0),
                   .disk_space = 64_MiB});
  const Counting x = upload_counting(runtime, {8 * panel_rows, panel_cols});
  if (runtime.stats().bytes_to_disk > 0) std::raise(SIGKILL);
}

TEST(SpillingDeathTest, AKilledProcessLeavesNothing) {
  // The child runs this test again from the top, and must use its parent's folder.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::optional<std::string> inherited = variable("SPILLWAY_TEST_FOLDER");
  std::optional<ScratchFolder> own;
  const std::string folder = inherited ? *inherited : own.emplace().path().string();
  const ScopedVariable for_child("SPILLWAY_TEST_FOLDER", folder);
  const ScopedVariable spill_dir("SPILLWAY_SPILL_DIR", folder);
  EXPECT_EXIT(spill_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(fs::is_empty(folder));
}

std::string refusal(Options options = {}) {
  options.devices = "cpu";
  return failure_of<ArgumentError>([&] { return Runtime(options); });
}

TEST(TierSettings, VariablesFillUnsetFields) {
  const ScopedVariable host("SPILLWAY_HOST_MEMORY", "1.5G");
  const ScopedVariable disk("SPILLWAY_DISK_SPACE", "0");
  const ScopedVariable folder("SPILLWAY_SPILL_DIR", "there");
  const Options filled = runtime::with_environment({});
  EXPECT_EQ(filled.host_memory.value().count, (1536_MiB).count);
  EXPECT_EQ(filled.disk_space.value().count, 0U);
  EXPECT_EQ(filled.spill_dir, "there");
  EXPECT_EQ(runtime::with_environment({.disk_space = 1_KiB}).disk_space.value().count, 1024U);
}

TEST(TierSettings, EachPolicyHasAName) {
  for (const auto& [name, policy] :
       {std::pair{"planned", Eviction::planned}, std::pair{"lru", Eviction::lru},
        std::pair{"mru", Eviction::mru}, std::pair{"lfu", Eviction::lfu},
        std::pair{"min_evict", Eviction::min_evict}}) {
    const ScopedVariable eviction("SPILLWAY_EVICTION", name);
    EXPECT_EQ(runtime::with_environment({}).eviction, policy) << name;
  }
  const ScopedVariable eviction("SPILLWAY_EVICTION", "fifo");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("SPILLWAY_EVICTION"), HasSubstr("fifo"),
                               HasSubstr("planned, lru, mru, lfu and min_evict")));
}

TEST(TierSettings, ABadSizeListsTheUnits) {
  for (const char* name : {"SPILLWAY_HOST_MEMORY", "SPILLWAY_DISK_SPACE"}) {
    for (const char* size : {"8Q", "-1", "lots", "inf", "99999999999T"}) {
      const ScopedVariable setting(name, size);
      EXPECT_THAT(refusal(), AllOf(HasSubstr(name), HasSubstr(size), HasSubstr("MiB")));
    }
  }
  EXPECT_THAT(refusal({.host_memory = Bytes(~0ULL)}), HasSubstr("host_memory"));
  EXPECT_THAT(refusal({.disk_space = Bytes(~0ULL)}), HasSubstr("disk_space"));
}

TEST(TierSettings, TheFolderMustExistUnlessTheDiskIsOff) {
  const ScratchFolder folder;
  const fs::path missing = folder.path() / "missing";
  EXPECT_THAT(refusal({.disk_space = 1_MiB, .spill_dir = missing}),
              AllOf(HasSubstr("SPILLWAY_SPILL_DIR"), HasSubstr(missing.string())));
  EXPECT_EQ(refusal({.disk_space = Bytes(0), .spill_dir = missing}), "");
}

}  // namespace
}  // namespace spillway::test
