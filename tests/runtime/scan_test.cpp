#include <array>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "tests/support/array_reference.hpp"
#include "tests/support/fixture.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

enum class Scan { sum, prod, min, max };
constexpr std::array scans{Scan::sum, Scan::prod, Scan::min, Scan::max};

template <Element T>
Matrix<T> scanned(Scan scan, const Matrix<T>& matrix, Axis axis) {
  if (scan == Scan::sum) return cumsum(matrix, axis);
  if (scan == Scan::prod) return cumprod(matrix, axis);
  return scan == Scan::min ? cummin(matrix, axis) : cummax(matrix, axis);
}

HostMatrix scanned(Scan scan, const HostMatrix& host, Axis axis) {
  if (scan == Scan::sum) return reference::scan(host, axis, std::plus<>());
  if (scan == Scan::prod) return reference::scan(host, axis, std::multiplies<>());
  return reference::scan(host, axis,
                         scan == Scan::min ? reference::lower_of : reference::higher_of);
}

/// Whole numbers whose scan is exact in every type, and still changes at the end of a long line.
HostMatrix cells_for(Scan scan, Index rows, Index cols) {
  HostMatrix small = random_integers(rows, cols, Seed{1});
  if (scan == Scan::sum) return small;
  if (scan != Scan::prod) return small * numbered(rows, cols);
  const Index spacing = rows * cols / 8 + 1;
  return tabulate(rows, cols, [&](Index row, Index col) -> Cell {
    return (small(row, col) < 0 ? -1 : 1) * ((row * cols + col) % spacing == 0 ? 3 : 1);
  });
}

template <Element T>
void check(Scan scan, const Matrix<T>& matrix, const HostMatrix& host) {
  for (const Axis axis : axes) {
    EXPECT_TRUE(is_dense_with(scanned(scan, matrix, axis), scanned(scan, host, axis)))
        << "scan " << static_cast<int>(scan) << " of " << host.rows() << " x " << host.cols()
        << ", axis " << static_cast<int>(axis);
  }
}

SPILLWAY_SUITE(Scanning, all_configurations());

TEST_P(Scanning, SmallCasesWorkedByHand) {
  const Doubles x = upload(table({{3, 1, 2}, {-1, 4, -2}}));
  EXPECT_TRUE(matches(cumsum(x, per_row), table({{3, 4, 6}, {-1, 3, 1}})));
  EXPECT_TRUE(matches(cumsum(x, per_col), table({{3, 1, 2}, {2, 5, 0}})));
  EXPECT_TRUE(matches(cumsum(x, Axis::whole), table({{3, 4, 6}, {5, 9, 7}})));
  EXPECT_TRUE(matches(cumprod(x, Axis::whole), table({{3, 3, 6}, {-6, -24, 48}})));
  EXPECT_TRUE(matches(cummin(x, per_row), table({{3, 1, 1}, {-1, -1, -2}})));
  EXPECT_TRUE(matches(cummax(x, per_col), table({{3, 1, 2}, {3, 4, 2}})));
}

TEST_P(Scanning, EveryScanAxisAndType) {
  for (const auto [rows, cols] :
       std::array<Extents, 6>{{{1, 1}, {1300, 1}, {1, 1300}, {301, 7}, {3, 700}, {70, 45}}}) {
    for (const Scan scan : scans) {
      const HostMatrix host = cells_for(scan, rows, cols);
      check(scan, upload<double>(host), host);
      check(scan, upload<float>(host), host);
      check(scan, upload<Index>(host), host);
    }
  }
}

TEST_P(Scanning, LongLinesWithinOneBlock) {
  if (options().block_size) GTEST_SKIP() << "is about default blocks";
  for (const Scan scan : {Scan::sum, Scan::max}) {
    for (const auto [rows, cols] :
         std::array<Extents, 3>{{{300'007, 1}, {2, 100'003}, {701, 301}}}) {
      const HostMatrix host = cells_for(scan, rows, cols);
      check(scan, upload(host), host);
    }
  }
}

TEST_P(Scanning, ChunksOfEveryWidthWithinAndAcrossBlocks) {
  if (options().block_size) GTEST_SKIP() << "chooses its own blocks";
  // Lines that are long, interleaved, ragged and short. A GPU has the first size in one block.
  for (const Bytes block_size : {Bytes{64_MiB}, Bytes{64_KiB}}) {
    Options changed = options();
    changed.block_size = block_size;
    restart(changed);
    for (const auto [rows, cols] : std::array<Extents, 6>{
             {{20'011, 1}, {7001, 3}, {1801, 11}, {501, 37}, {2, 9001}, {131, 149}}}) {
      for (const Scan scan : scans) {
        const HostMatrix host = cells_for(scan, rows, cols);
        check(scan, upload<float>(host), host);
        if (cols < 5) check(scan, upload<Index>(host), host);
      }
    }
  }
}

TEST_P(Scanning, ThreeLevelsOfChunksAndLinesThatNeedNone) {
  if (options().block_size) GTEST_SKIP() << "is about default blocks";
  for (const auto& [extents, axis] : {std::pair{Extents{1'400'003, 1}, per_col},
                                      {Extents{5300, 19}, per_col},
                                      {Extents{2051, 1201}, per_row}}) {
    const auto [rows, cols] = extents;
    const Doubles x = rt().random_integers(rows, cols, -9, 10, 1).cast<double>().eval();
    std::vector<double> wanted = x.to_vector();
    for (Index i = 0; i < rows * cols; ++i) {
      if (axis == per_col ? i >= cols : i % cols > 0) {
        wanted[i] += wanted[i - (axis == per_col ? cols : 1)];
      }
    }
    EXPECT_TRUE(cumsum(x, axis).to_vector() == wanted) << rows << " x " << cols;
  }
}

TEST_P(Scanning, AChainOfBlocksOnOneDeviceHasTheBitsOfSeveralDevices) {
  if (options().block_size) GTEST_SKIP() << "chooses its own blocks";
  const auto results_on = [&](int split) {
    Options changed = options();
    changed.block_size = 512_KiB;
    changed.split = split;
    restart(changed);
    const Doubles x = (1 + rt().random_normal<double>(800'003, 1, 1) / 1000).eval();
    // The slice's first block has less than a chunk.
    return std::array{cumsum(x, per_col).to_vector(), cumprod(x, per_col).to_vector(),
                      cumsum(x.slice({65'500, 400'000}), per_col).to_vector()};
  };
  EXPECT_TRUE(results_on(1) == results_on(3));
}

TEST_P(Scanning, AlternatingTermsDoNotOverflow) {
  const HostMatrix host =
      tabulate(2501, 1, [](Index row, Index) { return row % 2 == 0 ? 0x1p1023L : -0x1p1023L; });
  EXPECT_TRUE(matches(cumsum(upload(host), per_col), scanned(Scan::sum, host, per_col)));
}

TEST_P(Scanning, TransposesSlicesAndPendingOperands) {
  for (const Scan scan : scans) {
    const HostMatrix host = cells_for(scan, 90, 45);
    const Doubles x = upload(host);
    check(scan, x.t(), reference::transpose(host));
    check(scan, x.slice({5, 83}, {3, 40}), reference::slice(host, {5, 83}, {3, 40}));
    check(scan, -x, host * scalar(-1));
    EXPECT_TRUE(identical(x, host));
  }
}

TEST_P(Scanning, SparseOperandsGiveDenseResults) {
  const HostMatrix host = random_sparse(70, 45, Seed{2});
  for (const Scan scan : scans) check(scan, upload_sparse(rt(), host), host);
}

TEST_P(Scanning, EmptyMatricesKeepTheirShape) {
  for (const HostMatrix& host : {HostMatrix(0, 0), HostMatrix(0, 7), HostMatrix(7, 0)}) {
    for (const Scan scan : scans) check(scan, upload(host), host);
  }
}

TEST_P(Scanning, NanAndInfinitiesSpreadOnlyForwards) {
  for (const Scan scan : scans) {
    HostMatrix host = cells_for(scan, 70, 45);
    host(20, 5) = infinity;
    host(20, 40) = host(50, 5) = -infinity;
    host(33, 17) = host(69, 0) = not_a_number;
    check(scan, upload<double>(host), host);
    check(scan, upload<float>(host), host);
  }
}

TEST_P(Scanning, ASumOfNegativeZerosIsNegative) {
  HostMatrix host(70, 45, -0.0L);
  host(40, 20) = 0;
  for (const Axis axis : axes) {
    EXPECT_TRUE(identical(cumsum(upload(host), axis), scanned(Scan::sum, host, axis)));
    EXPECT_TRUE(identical(cumprod(upload(host), axis), scanned(Scan::prod, host, axis)));
  }
}

TEST_P(Scanning, FloatsAccumulateInDouble) {
  HostMatrix host(2001, 1, 1);
  host(0, 0) = 0x1p25L;  // In `float`, adding 1 to this changes nothing.
  const HostMatrix wanted = reference::map(scanned(Scan::sum, host, per_col),
                                           [](Cell x) -> Cell { return static_cast<float>(x); });
  EXPECT_TRUE(matches(cumsum(upload<float>(host), per_col), wanted));
  EXPECT_TRUE(matches(cumprod(upload<float>(table({{0x1p100L, 0x1p100L, 0x1p-120L}})), per_row),
                      table({{0x1p100L, infinity, 0x1p80L}})));
}

TEST_P(Scanning, IndexCellsWrapAroundAndKeepEveryBit) {
  const auto bits = [](Cell x) { return static_cast<std::uint64_t>(static_cast<Index>(x)); };
  const auto cell = [](std::uint64_t x) { return static_cast<Cell>(static_cast<Index>(x)); };
  const HostMatrix host = scalar(highest_index) - numbered(301, 7) * scalar(2);
  const Matrix<Index> x = upload<Index>(host);
  for (const Axis axis : axes) {
    EXPECT_TRUE(matches(cumsum(x, axis), reference::scan(host, axis, [&](Cell a, Cell b) {
                          return cell(bits(a) + bits(b));
                        })));
    EXPECT_TRUE(matches(cumprod(x, axis), reference::scan(host, axis, [&](Cell a, Cell b) {
                          return cell(bits(a) * bits(b));
                        })));
  }
  check(Scan::min, x, host);
  const HostMatrix lowest = scalar(lowest_index) + numbered(301, 7);
  check(Scan::max, upload<Index>(lowest), lowest);
}

TEST_P(Scanning, RoundedSumsKeepTheirPrecision) {
  const Doubles x = rt().random_uniform<double>(150, 45, 3).eval();
  const HostMatrix host = download(x);
  for (const Axis axis : axes) {
    const auto terms = static_cast<Cell>(reference::reduced_length(host, axis));
    EXPECT_TRUE(matches(cumsum(x, axis), scanned(Scan::sum, host, axis),
                        {.relative = terms * epsilon<double>}));
  }
}

}  // namespace
}  // namespace spillway::test
