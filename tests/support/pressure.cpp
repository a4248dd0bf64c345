#include "tests/support/pressure.hpp"

#include <numeric>
#include <ostream>
#include <vector>

namespace spillway::test {

testing::AssertionResult Counting::reads_back() const {
  const std::vector<double> cells = matrix.to_vector();
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const double wanted = first + static_cast<double>(i);
    if (cells[i] != wanted) {
      return testing::AssertionFailure()
             << "cell " << i << " is " << cells[i] << ", not " << wanted;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Counting::adds_up() const {
  const auto count = static_cast<double>(matrix.rows() * matrix.cols());
  const double wanted = count * first + count * (count - 1) / 2;
  const double got = sum(matrix).item();
  if (got == wanted) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the sum is " << got << ", not " << wanted;
}

Counting upload_counting(Runtime& runtime, Extents extents, double first) {
  std::vector<double> cells(static_cast<std::size_t>(extents.rows * extents.cols));
  std::iota(cells.begin(), cells.end(), first);
  return {runtime.from_host<double>(extents.rows, extents.cols, cells), first};
}

std::ostream& operator<<(std::ostream& out, const Census& census) {
  return out << census.on_devices << " on devices, " << census.on_host << " on the host, "
             << census.on_disk << " on disk";
}

Census census(const Matrix<double>& matrix) {
  Census counts;
  for (const BlockLocation& block : locate(matrix)) {
    counts.on_devices += block.devices.empty() ? 0 : 1;
    counts.on_host += block.on_host ? 1 : 0;
    counts.on_disk += block.on_disk ? 1 : 0;
  }
  return counts;
}

void PressureTest::TearDown() {
  check_peaks();
  ConfiguredTest::TearDown();
}

Options PressureTest::options_for(const Tiers& tiers) const {
  Options budgeted = options();
  budgeted.split = tiers.split;
  budgeted.device_memory = Bytes(tiers.device * tiers.block_size.count);
  budgeted.host_memory = Bytes(tiers.host * tiers.block_size.count);
  budgeted.disk_space = Bytes(tiers.disk * tiers.block_size.count);
  budgeted.spill_dir = spill_folder_.path();
  budgeted.block_size = tiers.block_size;
  budgeted.eviction = tiers.eviction;
  return budgeted;
}

void PressureTest::start(const Options& budgeted) {
  check_peaks();
  restart(budgeted);
  running_ = budgeted;
}

Stats PressureTest::settled_stats() {
  rt().wait();
  return rt().stats();
}

void PressureTest::reset_stats() {
  check_peaks();
  rt().reset_stats();
}

void PressureTest::check_peaks() {
  if (!running_) return;
  const Stats stats = settled_stats();
  EXPECT_LE(stats.peak_device_bytes, running_->device_memory.value().count);
  EXPECT_LE(stats.peak_host_bytes, running_->host_memory.value().count);
  if (running_->disk_space.value().count == 0) {
    EXPECT_EQ(stats.bytes_to_disk, 0U);
  } else {
    EXPECT_LE(std::filesystem::file_size(spill_folder_.open_file()), running_->disk_space->count);
  }
}

}  // namespace spillway::test
