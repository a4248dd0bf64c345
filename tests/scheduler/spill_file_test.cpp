#include "scheduler/memory/spill_file.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <spillway/errors.hpp>
#include <vector>

#include "tests/support/scratch_folder.hpp"

namespace spillway::scheduler {
namespace {

constexpr std::size_t chunk_bytes = SpillFile::chunk_bytes;

struct Saved {
  SpillFile::Record record;
  std::vector<std::byte> bytes;
};

std::span<std::byte> chunk_of(std::vector<std::byte>& bytes, std::size_t chunk) {
  const std::size_t offset = chunk * chunk_bytes;
  return std::span(bytes).subspan(offset, std::min(chunk_bytes, bytes.size() - offset));
}

class SpillFiles : public testing::Test {
 protected:
  Saved save(SpillFile& file, std::size_t size_bytes) {
    Saved saved{file.allocate(size_bytes).value(), std::vector<std::byte>(size_bytes)};
    std::ranges::generate(saved.bytes, [&] { return static_cast<std::byte>(engine_()); });
    for (std::size_t chunk = 0; chunk * chunk_bytes < size_bytes; ++chunk) {
      file.write(saved.record, chunk, chunk_of(saved.bytes, chunk));
    }
    return saved;
  }

  static bool is_intact(const SpillFile& file, const Saved& saved) {
    std::vector<std::byte> bytes(saved.bytes.size());
    for (std::size_t chunk = 0; chunk * chunk_bytes < bytes.size(); ++chunk) {
      file.read(saved.record, chunk, chunk_of(bytes, chunk));
    }
    return bytes == saved.bytes;
  }

  [[nodiscard]] const test::ScratchFolder& folder() const { return folder_; }

 private:
  test::ScratchFolder folder_;
  std::minstd_rand engine_;
};

TEST_F(SpillFiles, TheBudgetIsHard) {
  SpillFile file(folder().path(), 1000);
  const Saved first = save(file, 600);
  EXPECT_FALSE(file.allocate(401));
  const Saved second = save(file, 400);
  EXPECT_EQ(file.used_bytes(), 1000U);
  EXPECT_FALSE(file.allocate(1));
  EXPECT_TRUE(is_intact(file, first));
  EXPECT_TRUE(is_intact(file, second));
}

TEST_F(SpillFiles, ABlockOfSeveralChunksIsScatteredOverGaps) {
  SpillFile file(folder().path(), 3 * chunk_bytes);
  const Saved first = save(file, 1000);
  const Saved second = save(file, 77);
  const Saved third = save(file, chunk_bytes + 5);
  const Saved fourth = save(file, 99);
  file.free(first.record);
  file.free(third.record);
  const Saved scattered = save(file, 2 * chunk_bytes + 123);
  EXPECT_EQ(scattered.record.extents.size(), 3U);
  EXPECT_EQ(file.length_bytes(), file.used_bytes());
  for (const Saved* saved : {&second, &fourth, &scattered}) EXPECT_TRUE(is_intact(file, *saved));
}

TEST_F(SpillFiles, GapsJoinAndTheUnusedEndIsGivenBack) {
  SpillFile file(folder().path(), 1000);
  const std::vector<Saved> blocks{save(file, 100), save(file, 100), save(file, 100),
                                  save(file, 100)};
  for (const int i : {1, 3, 2}) file.free(blocks[i].record);
  file.trim();
  EXPECT_EQ(std::filesystem::file_size(folder().open_file()), 100U);
  EXPECT_TRUE(is_intact(file, blocks[0]));
  EXPECT_EQ(save(file, 900).record.extents.size(), 1U);
}

TEST_F(SpillFiles, DamageAndTruncationAreNoticed) {
  SpillFile file(folder().path(), 1000);
  const std::vector<Saved> blocks{save(file, 100), save(file, 100), save(file, 100)};
  test::damage(folder().open_file(), 99);
  std::filesystem::resize_file(folder().open_file(), 299);
  EXPECT_THROW(is_intact(file, blocks[0]), FileError);
  EXPECT_TRUE(is_intact(file, blocks[1]));
  EXPECT_THROW(is_intact(file, blocks[2]), FileError);
}

TEST_F(SpillFiles, OnlyABudgetNeedsAFolder) {
  EXPECT_THROW(SpillFile(folder().path() / "missing", 1), FileError);
  EXPECT_FALSE(SpillFile(folder().path() / "missing", 0).allocate(1));
}

}  // namespace
}  // namespace spillway::scheduler
