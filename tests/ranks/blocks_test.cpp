// Which rank holds a block, and what travels between ranks.
#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <spillway/cuda.hpp>
#include <utility>
#include <vector>

#include "device/host.hpp"
#include "tests/ranks/fixture.hpp"
#include "tests/support/environment.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;
using testing::HasSubstr;

bool is_here(const BlockLocation& block) {
  return !block.devices.empty() || block.on_host || block.on_disk;
}

SPILLWAY_RANKS_SUITE(Shares);

TEST_P(Shares, ARuntimeSpansTheJobUnlessItIsStandalone) {
  EXPECT_EQ(rt().rank(), job_rank());
  EXPECT_EQ(rt().ranks(), job_size());
  Runtime alone(standalone(options()));
  EXPECT_EQ(alone.rank(), 0);
  EXPECT_EQ(alone.ranks(), 1);
  EXPECT_TRUE(upload_counting(alone, {301 + job_rank(), 7}, job_rank()).adds_up());
}

TEST_P(Shares, EachRankGetsARunOfBlocks) {
  const Doubles uploaded = upload(numbered(1000, 7));
  for (const Doubles& matrix : {uploaded, uploaded + 1, rt().random_normal<double>(150, 109, 1)}) {
    const std::vector<BlockLocation> blocks = locate(matrix);
    ASSERT_GT(std::ssize(blocks), 2 * job_size());
    for (int i = 0; i < std::ssize(blocks); ++i) {
      EXPECT_EQ(blocks[i].rank, i * job_size() / std::ssize(blocks)) << "block " << i;
      EXPECT_EQ(is_here(blocks[i]), blocks[i].rank == job_rank()) << "block " << i;
    }
  }
  EXPECT_EQ(locate(sum(uploaded)).at(0).rank, 0);
}

TEST_P(Shares, FollowTheRanksDevices) {
  start({.device = 256, .split = job_rank() == 0 ? 3 : 1});
  const Index devices = job_size() + 2;
  const Counting x = panels(8 * devices);
  const auto is_on_first = [](const BlockLocation& block) { return block.rank == 0; };
  EXPECT_EQ(std::ranges::count_if(locate(x.matrix), is_on_first), 24);
  reset_stats();
  const Doubles doubled = (2 * x.matrix).eval();
  EXPECT_THAT(settled_stats().tasks_per_device, testing::Each(8U));
  EXPECT_TRUE(x.adds_up());
}

TEST_P(Shares, MemoryFallsWithTheNumberOfRanks) {
  start({.device = 128, .host = 128});
  const Counting uploaded = panels(48);
  const Counting computed{(uploaded.matrix + 1).eval(), 1};
  EXPECT_TRUE(computed.adds_up());
  const Stats stats = settled_stats();
  const std::uint64_t share = 96 / job_size() * panel_size.count;
  EXPECT_GE(stats.peak_device_bytes, share);
  EXPECT_LE(stats.peak_device_bytes + stats.peak_host_bytes, share + share / 8);
}

TEST_P(Shares, RanksMustAgreeOnTheBlockSize) {
  Options differing = options();
  if (job_rank() == last_rank()) differing.block_size = 8_KiB;
  EXPECT_THAT(failure_of<ArgumentError>([&] { return Runtime(differing); }),
              testing::AllOf(HasSubstr("block_size"), names_rank(last_rank())));
  expect_it_works();
}

TEST_P(Shares, TwoRuntimesWorkSideBySide) {
  Runtime other(options());
  const Counting ours = upload_counting(rt(), {301, 7});
  const Counting theirs = upload_counting(other, {500, 3}, 9);
  const Doubles our_sum = sum(ours.matrix).eval();
  EXPECT_TRUE(theirs.adds_up());
  EXPECT_EQ(our_sum.item(), 2107 * 2106 / 2);
}

SPILLWAY_RANKS_SUITE(Exchanges);

TEST_P(Exchanges, TheChosenTransportCarriesTheBytes) {
  const bool nccl = variable("SPILLWAY_TRANSPORT") == "nccl";
  if (nccl || !on_gpu() || variable("SPILLWAY_TRANSPORT") == "mpi") {
    EXPECT_EQ(rt().transport(), nccl ? Transport::nccl : Transport::mpi);
  }
  const Doubles x = rt().random_normal<double>(160, 160, 1).eval();
  // Each tile meets one of the other half, which is on another rank.
  const Doubles folded = (x.slice({0, 80}) + x.slice({80, 160})).eval();
  const bool over_nccl = rt().transport() == Transport::nccl;
  const std::uint64_t sent = total(&Stats::bytes_to_other_ranks);
  EXPECT_GE(sent, sizeof(double) * 80 * 160 / 2);
  EXPECT_EQ(total(&Stats::bytes_over_nccl), over_nccl ? sent : 0);
  EXPECT_EQ(total(&Stats::bytes_over_mpi), over_nccl ? 0 : sent);
  EXPECT_EQ(total(&Stats::bytes_from_other_ranks), sent);
}

TEST_P(Exchanges, NcclIsRefusedForCpuDevices) {
  const auto start_it = [] { return Runtime({.devices = "cpu", .transport = Transport::nccl}); };
  EXPECT_THAT(failure_of<ArgumentError>(start_it), HasSubstr("nccl"));
  expect_it_works();
}

TEST_P(Exchanges, ARidgeStepSendsPartialSumsAndNoRows) {
  constexpr std::uint64_t blocks = 48;
  start({.device = 128, .host = 128});
  const Doubles x = rt().random_normal<double>(blocks * panel_rows, panel_cols, 1).eval();
  const Doubles p = rt().random_normal<double>(panel_cols, 1, 2).eval();
  rt().wait();
  reset_stats();
  EXPECT_EQ(std::ssize((matmul(x.t(), matmul(x, p)) + 10 * p).to_vector()), panel_cols);
  constexpr std::uint64_t bound = 2 * blocks * panel_cols * sizeof(double);
  static_assert(bound < panel_size.count / 4);
  EXPECT_GT(total(&Stats::bytes_to_other_ranks), 0U);
  EXPECT_LE(total(&Stats::bytes_to_other_ranks), bound);
}

TEST_P(Exchanges, AReplicaIsSentOnceAndDroppedUnderPressure) {
  start({.device = 32, .host = 0});
  const Doubles x = panels(12).matrix;
  const Doubles w = rt().random_normal<double>(panel_cols, panel_cols, 1).eval();
  const auto bytes_sent_for_a_product = [&] {
    rt().wait();
    reset_stats();
    const Doubles product = matmul(x, w).eval();
    return total(&Stats::bytes_to_other_ranks);
  };
  const std::uint64_t one_copy_each = (job_size() - 1) * sizeof(double) * panel_cols * panel_cols;
  EXPECT_EQ(bytes_sent_for_a_product(), one_copy_each);
  EXPECT_EQ(bytes_sent_for_a_product(), 0U);

  {
    // This asks for more than there is, so every rank gives up all that it can.
    const Doubles filler = rt().random_uniform<double>(32 * job_size() * panel_rows, panel_cols, 2);
    EXPECT_THROW((void)filler.to_vector(), Error);
  }
  EXPECT_EQ(bytes_sent_for_a_product(), one_copy_each);
}

// Operands of 256 tiles or more, on ranks that have little memory.
class LargeOperands : public RanksTest {
 protected:
  static constexpr Bytes tile_size = 32_KiB;  // 64 x 64
  using Program = std::function<Doubles(const Doubles&)>;

  void expect_one_process_bits(Extents extents, const Program& program) {
    const auto run = [&](Runtime& runtime) {
      const Doubles x = runtime.random_normal<double>(extents.rows, extents.cols, 1).eval();
      EXPECT_GE(locate(x).size(), 256U);
      return program(x).to_vector();
    };
    Runtime alone(standalone(options_for({.device = 2048, .block_size = tile_size})));
    EXPECT_TRUE(run(rt()) == run(alone));
    EXPECT_GT(total(&Stats::bytes_to_other_ranks), 16 * tile_size.count);
  }

  void start_with_room_for_three_quarters() {
    start({.device = 96, .host = 96, .block_size = tile_size});
  }
};

INSTANTIATE_TEST_SUITE_P(Ranks, LargeOperands, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(LargeOperands, AProductNeedsNoWholeOperandOnOneRank) {
  start_with_room_for_three_quarters();
  expect_one_process_bits({256, 4096}, [](const Doubles& x) { return matmul(x, x.t()); });
}

TEST_P(LargeOperands, ATransposeNeedsNoWholeOperandOnOneRank) {
  start_with_room_for_three_quarters();
  // With 16 tiles a side, 3 ranks would each own the mirror images of their own tiles.
  expect_one_process_bits({1152, 1152}, [](const Doubles& x) { return sum(x * x.t(), per_col); });
}

TEST_P(LargeOperands, RecuttingNeedsNoWholeOperandOnOneRank) {
  start_with_room_for_three_quarters();
  expect_one_process_bits({1024, 1024}, [](const Doubles& x) {
    return sum(x.slice({0, 900}, {0, 950}) * x.slice({101, 1001}, {71, 1021}), per_row);
  });
}

TEST_P(LargeOperands, ExchangesGoThroughEveryTier) {
  start({.device = 32, .host = 16, .disk = 1024, .block_size = tile_size});
  expect_one_process_bits({1024, 1024}, [](const Doubles& x) { return matmul(x, x) + x.t(); });
  EXPECT_GT(settled_stats().bytes_from_disk, 0U);
}

SPILLWAY_RANKS_SUITE(HugeMessages);

TEST_P(HugeMessages, ABlockMayPassTwoGiB) {
  constexpr Index count = (Index{1} << 28U) + 1001;
  constexpr Index block_rows = Index{1} << 29U;
  if (job_total(device::available_host_bytes() < (14_GiB).count ? 1 : 0) > 0) {
    GTEST_SKIP() << "needs 14 GiB of free RAM";
  }
  start({.device = 2, .host = 1, .block_size = 4_GiB});
  // A slice keeps its parent's cuts. A new matrix of this size would be cut finer.
  const Matrix<Index> source = rt().arange<Index>(8 * block_rows).slice({0, count}).eval();
  ASSERT_EQ(locate(source).size(), 1U);

  {
    // Stacking cuts it again, so the other rank needs the block on its device.
    const Matrix<Index> stacked = vstack({rt().zeros<Index>(1, 1), source}).eval();
    EXPECT_EQ(sum(stacked).item(), count * (count - 1) / 2);
    EXPECT_GE(total(&Stats::bytes_to_other_ranks), count * sizeof(Index));
  }
  rt().release_cached_memory();
  reset_stats();

  const std::vector<Index> mine = source.to_local_rows(job_rank() == 1 ? count : 0);
  EXPECT_EQ(std::ssize(mine), job_rank() == 1 ? count : 0);
  Index next = 0;
  EXPECT_TRUE(std::ranges::all_of(mine, [&](Index cell) { return cell == next++; })) << next;
  EXPECT_GE(total(&Stats::bytes_to_other_ranks), count * sizeof(Index));
}

// Only the last rank lends, and matrices of one block all start on the first.
class Lending : public RanksTest {
 protected:
  static constexpr Bytes matrix_size = 32_KiB;
  static constexpr int device_holds = 64;

  void start_with_a_loan_of(int matrices) {
    Options budgeted = options_for({.device = 2, .block_size = 1_MiB});
    budgeted.lend_memory = Bytes(job_rank() == last_rank() ? matrices * matrix_size.count : 0);
    start(budgeted);
    base_ = upload_counting(rt(), {64, 64}).matrix;
  }

  std::vector<Counting> make(int count) {
    std::vector<Counting> made;
    for (int i = 1; i <= count; ++i) {
      made.push_back({(base_ + i).eval(), static_cast<double>(i)});
      rt().wait();
    }
    return made;
  }

 private:
  Doubles base_;
};

INSTANTIATE_TEST_SUITE_P(Ranks, Lending, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(Lending, BlocksGoToALenderAndComeBack) {
  start_with_a_loan_of(64);
  const std::vector<Counting> kept = make(device_holds + 16);
  const auto lent = std::ranges::count_if(
      kept, [](const Counting& each) { return locate(each.matrix).at(0).on_lender; });
  if (job_rank() == 0) {
    EXPECT_GE(lent, 16);
    EXPECT_GE(rt().stats().bytes_evicted_to_other_ranks, 16 * matrix_size.count);
  }
  for (const Counting& each : kept) ASSERT_TRUE(each.reads_back());
  for (const Counting& each : kept) ASSERT_TRUE(each.adds_up());
  const auto corners = rt().parfor_map(
      0, std::ssize(kept), [&](Index i) { return kept[i].matrix.at(0, 0) - kept[i].first; });
  EXPECT_THAT(corners, testing::Each(0));
}

TEST_P(Lending, AFullLenderRefusesUntilItsGuestsDie) {
  start_with_a_loan_of(16);
  {
    const std::vector<Counting> kept = make(device_holds + 24);
    const auto read_last = [&] { return kept.back().matrix.at(0, 0); };
    if (job_rank() == 0) {
      EXPECT_THAT(failure_of<OutOfMemory>(read_last), HasSubstr("SPILLWAY_DEVICE_MEMORY"));
    } else {
      EXPECT_THAT(failure_of<RemoteError>(read_last), names_rank(0));
    }
    EXPECT_LE(total(&Stats::bytes_evicted_to_other_ranks), 16 * matrix_size.count);
    EXPECT_TRUE(kept.front().reads_back());
  }
  for (const Counting& each : make(device_holds + 8)) ASSERT_TRUE(each.reads_back());
}

SPILLWAY_RANKS_SUITE(LocalRows);

// The rows of `rank`, when the ranks' counts are the first of `counts`.
Range rows_of(int rank, std::span<const Index> counts) {
  Range rows{0, 0};
  for (int r = 0; r <= rank; ++r) rows = {rows.end, rows.end + counts[r % counts.size()]};
  return rows;
}

template <Element T>
std::vector<T> cells_of(const HostMatrix& host, Range rows) {
  const HostMatrix part = reference::slice(host, rows);
  return {part.cells().begin(), part.cells().end()};
}

const std::vector<std::vector<Index>> row_counts{
    {64, 64, 64}, {201, 3, 97}, {0, 130, 1}, {77, 0, 50}, {0, 0, 0}};

TEST_P(LocalRows, StackInRankOrderAndComeBack) {
  for (const std::vector<Index>& counts : row_counts) {
    for (const Index cols : {7, 45}) {
      const Range mine = rows_of(job_rank(), counts);
      const HostMatrix whole = numbered(rows_of(last_rank(), counts).end, cols);
      const std::vector<float> cells = cells_of<float>(whole, mine);
      const Matrix<float> x = rt().from_local_rows<float>(mine.end - mine.begin, cols, cells);
      EXPECT_TRUE(identical(x, whole));
      EXPECT_EQ((-(-x)).to_local_rows(mine.end - mine.begin), cells);
    }
  }
}

TEST_P(LocalRows, MayBeTakenFromATransposeInAnyShares) {
  const HostMatrix host = numbered(45, 70);
  const Range mine = job_rank() == last_rank() ? Range{9 * job_rank(), 70}
                                               : Range{9 * job_rank(), 9 * job_rank() + 9};
  EXPECT_EQ(upload<Index>(host).t().to_local_rows(mine.end - mine.begin),
            cells_of<Index>(reference::transpose(host), mine));
}

TEST_P(LocalRows, CsrColumnsMayBeUnsortedOrRepeated) {
  constexpr Index cols = 45;
  for (const std::vector<Index>& counts : row_counts) {
    const Range mine = rows_of(job_rank(), counts);
    HostMatrix whole(rows_of(last_rank(), counts).end, cols);
    std::vector<Index> offsets{0};
    std::vector<Index> columns;
    std::vector<double> values;
    for (Index row = 0; row < whole.rows(); ++row) {
      const bool is_mine = row >= mine.begin && row < mine.end;
      for (const Index col : {cols - 1, row % cols, Index{0}, row % cols}) {
        if (row % 5 == 2) continue;
        whole(row, col) += static_cast<Cell>(row + 1);
        if (!is_mine) continue;
        columns.push_back(col);
        values.push_back(static_cast<double>(row + 1));
      }
      if (is_mine) offsets.push_back(std::ssize(columns));
    }
    const Doubles got =
        rt().from_local_csr<double>(mine.end - mine.begin, cols, offsets, columns, values);
    EXPECT_TRUE(got.is_sparse());
    EXPECT_TRUE(matches(got, whole));
  }
}

TEST_P(LocalRows, OneRanksMistakeIsAnErrorOnAll) {
  const Index slip = job_rank() == last_rank() ? 1 : 0;
  const std::vector<double> cells(6 + 2 * slip);
  EXPECT_THROW((void)rt().from_local_rows<double>(2, 3 + slip, cells), ShapeError);
  EXPECT_THROW((void)rt().from_local_rows<double>(2, 3, cells), ShapeError);
  EXPECT_THROW((void)upload(numbered(2 * job_size(), 3)).to_local_rows(2 + slip), ShapeError);

  const std::vector<Index> offsets{0, 1};
  const std::vector<Index> columns{2 + slip};
  const std::vector<double> values{1};
  EXPECT_THROW((void)rt().from_local_csr<double>(1, 3, offsets, columns, values), Error);
  expect_it_works();
}

TEST_P(LocalRows, FromHostWantsTheSameOnEveryRank) {
  const bool is_odd_one = job_rank() == last_rank();
  HostMatrix host = numbered(301, 7);
  if (is_odd_one) host(150, 3) = -1;
  EXPECT_THAT(failure_of<ArgumentError>([&] { return upload(host); }), HasSubstr("from_host"));
  EXPECT_THROW((void)upload(is_odd_one ? numbered(3, 4) : numbered(4, 3)), ArgumentError);
  expect_it_works();
}

TEST_P(LocalRows, CellsFromADeviceMustBeTheSameOnEveryRank) {
  constexpr Index rows = 301;
  std::vector<double> cells(rows * 7);
  if (job_rank() == last_rank()) cells.front() = 1;  // In a block that rank 0 owns.
  const cuda::Context context = cuda::ContextPool(rt()).reserve();
  cuda::Buffer<double> buffer(context, cells.size());
  buffer.copy_from(cells);
  const auto blames_it = names_rank(last_rank());
  EXPECT_THAT(failure_of<ArgumentError>(
                  [&] { return cuda::from_device(context, buffer.data(), rows, 7, 7); }),
              blames_it);
  EXPECT_THAT(failure_of<ArgumentError>([&] { return std::move(buffer).to_matrix(rows, 7); }),
              blames_it);

  std::array<std::int64_t, 2> shape{rows, 7};
  std::array<std::int64_t, 2> strides{1, rows};
  DLManagedTensor tensor{
      {cells.data(), {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, shape.data(), strides.data(), 0},
      nullptr,
      nullptr};
  EXPECT_THAT(
      failure_of<ArgumentError>([&] { return cuda::from_dlpack<double>(context, &tensor); }),
      blames_it);
  expect_it_works();
}

TEST_P(LocalRows, OneRanksBadInputToFromHostIsAnErrorOnAll) {
  for (const int culprit : {0, last_rank()}) {
    const Index slip = job_rank() == culprit ? 1 : 0;
    EXPECT_THROW((void)rt().from_host<double>(2, 3, std::vector<double>(6 - slip)), ArgumentError);
    const std::vector<Index> offsets{0, 1 - 2 * slip};
    const std::vector<Index> columns{2};
    const std::vector<double> values{1};
    EXPECT_THROW((void)rt().from_csr<double>(1, 3, offsets, columns, values), ArgumentError);
    expect_it_works();
  }
}

}  // namespace
}  // namespace spillway::test
