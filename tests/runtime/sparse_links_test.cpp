// What a sparse product sends between devices and ranks, and how evenly they share it.
#include <cstdlib>
#include <functional>
#include <set>
#include <vector>

#include "tests/support/links.hpp"
#include "tests/support/shared_folder.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

/// The columns of a row's entries. Those out of range are left out.
using RowPattern = std::function<std::set<Index>(Index row)>;

/// Its values are small whole numbers, and it is not symmetric.
Csr<double> csr_with(Extents extents, const RowPattern& pattern) {
  Csr<double> csr{{0}, {}, {}};
  for (Index row = 0; row < extents.rows; ++row) {
    for (const Index col : pattern(row)) {
      if (col < 0 || col >= extents.cols) continue;
      csr.columns.push_back(col);
      csr.values.push_back(static_cast<double>((row + 2 * col) % 3 + 1));
    }
    csr.offsets.push_back(std::ssize(csr.columns));
  }
  return csr;
}

std::set<Index> tridiagonal(Index row) { return {row - 1, row, row + 1}; }

/// `x` is row-major, with `width` columns.
std::vector<double> host_product(const Csr<double>& csr, const std::vector<double>& x, Index width,
                                 bool transposed = false) {
  std::vector<double> y(x.size());
  for (Index row = 0; row + 1 < std::ssize(csr.offsets); ++row) {
    for (Index i = csr.offsets[row]; i < csr.offsets[row + 1]; ++i) {
      const Index to = transposed ? csr.columns[i] : row;
      const Index from = transposed ? row : csr.columns[i];
      for (Index c = 0; c < width; ++c) y[to * width + c] += csr.values[i] * x[from * width + c];
    }
  }
  return y;
}

class SparseLinks : public LinksTest {
 protected:
  /// Sixteen blocks of a vector, and as many panels.
  static constexpr Index side = 1 << 18;

  void spread() { spread_over(job_size() > 1 ? 2 : 4); }
  /// What halos of so many cells take, each way between all neighbouring sites.
  [[nodiscard]] static std::uint64_t halo_bytes(Index cells) {
    return 2 * (job_size() > 1 ? 2 * job_size() : 4) * cells * sizeof(double);
  }

  Cells whole_numbers(Index rows, Index cols) {
    return rt().random_integers(rows, cols, -9, 10, 1).cast<double>().eval();
  }

  /// A vector's first product may have to move it to the tiles, so `warm` leaves that one out.
  void expect_only_halos(const Cells& matrix, const Csr<double>& csr, Index width, Index halo,
                         bool transposed = false, bool warm = false) {
    Cells x = whole_numbers(matrix.rows(), width);
    std::vector<double> wanted = x.to_vector();
    for (int step = 0; step < 3; ++step) {
      // The last operand is pending.
      const std::uint64_t sent =
          bytes_sent_by([&] { x = matmul(matrix, step == 2 ? abs(x) : x).eval(); });
      if (step > 0 || !warm) {
        EXPECT_LE(sent, halo_bytes(halo * width)) << "step " << step;
      }
      for (double& cell : wanted) cell = step == 2 ? std::abs(cell) : cell;
      wanted = host_product(csr, wanted, width, transposed);
    }
    EXPECT_TRUE(x.to_vector() == wanted);
  }
};

INSTANTIATE_TEST_SUITE_P(Api, SparseLinks, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(SparseLinks, ATridiagonalProductSendsOnlyTheEntriesThatAreRead) {
  spread();
  const Csr<double> csr = csr_with({side, side}, tridiagonal);
  const Cells matrix = upload_csr(rt(), csr, side);
  expect_only_halos(matrix, csr, 1, 2);
  expect_only_halos((2 * matrix / 2).eval(), csr, 1, 2);
  expect_only_halos(matrix.t(), csr, 1, 2, true, true);
}

TEST_P(SparseLinks, AThinDenseOperandSendsOnlyTheRowsThatAreRead) {
  spread();
  for (const Index rows : {side / 4, Index{12'000}}) {  // The second has one panel.
    const Csr<double> csr = csr_with({rows, rows}, tridiagonal);
    const Cells matrix = upload_csr(rt(), csr, rows);
    for (const Index width : {2, 5}) {
      SCOPED_TRACE(testing::Message() << rows << " x " << width);
      expect_only_halos(matrix, csr, width, 2, false, true);
    }
  }
}

TEST_P(SparseLinks, BandsBlocksAndCornersSendOnlyTheirHalos) {
  spread();
  const auto expect = [&](const char* name, Index rows, Index halo, const RowPattern& pattern) {
    SCOPED_TRACE(name);
    const Csr<double> csr = csr_with({rows, rows}, pattern);
    expect_only_halos(upload_csr(rt(), csr, rows), csr, 1, halo, false, rows != side);
  };
  expect("blocks", side, 8, [](Index row) -> std::set<Index> {
    const Index first = row / 3 * 3;
    return {first, first + 1, first + 2};
  });
  expect("a lopsided band", side + 1234, 40,
         [](Index row) -> std::set<Index> { return {row - 30, row, row + 3}; });
  for (const Index rows : {side, Index{16'000}}) {
    expect("a ring", rows, 4, [=](Index row) -> std::set<Index> {
      return {(row + rows - 1) % rows, row, (row + 1) % rows};
    });
  }
}

TEST_P(SparseLinks, ConjugateGradientsOnAGridSendRowsOfTheGrid) {
  constexpr Index width = 500;
  constexpr Index cells = width * width;
  Csr<double> csr = csr_with({cells, cells}, [](Index row) -> std::set<Index> {
    const Index col = row % width;
    return {row - width, col > 0 ? row - 1 : row, row, col + 1 < width ? row + 1 : row,
            row + width};
  });
  for (Index row = 0; row < cells; ++row) {
    for (Index i = csr.offsets[row]; i < csr.offsets[row + 1]; ++i) {
      csr.values[i] = csr.columns[i] == row ? 5 : -1;
    }
  }
  const auto solution = [&] {
    const Cells laplacian = upload_csr(rt(), csr, cells);
    const Cells b = whole_numbers(cells, 1);
    Cells x = 0 * b;
    Cells r = b;
    Cells p = b;
    double squares = sum(r * r).item();
    const double first_squares = squares;
    for (int step = 0; step < 4; ++step) {
      const std::uint64_t sent = bytes_sent_by([&] {
        const Cells q = matmul(laplacian, p);
        const double length = squares / sum(p * q).item();
        x += length * p;
        r -= length * q;
        const double next = sum(r * r).item();
        p = r + next / std::exchange(squares, next) * p;
        eval(x, r, p);
      });
      EXPECT_LE(sent, halo_bytes(width + 100)) << "step " << step;
    }
    EXPECT_LT(squares, first_squares / 100);
    return x.to_vector();
  };
  spread();
  const std::vector<double> spread_out = solution();
  spread_over(1);
  EXPECT_TRUE(solution() == spread_out);
}

TEST_P(SparseLinks, ALoadedMatrixSendsNoMoreThanTheSavedOne) {
  spread();
  const SharedFolder folder;
  const Csr<double> csr = csr_with({side, side}, tridiagonal);
  const Cells saved = upload_csr(rt(), csr, side);
  save(folder.path() / "c", {{"first", -saved}, {"second", saved}});
  const Checkpoint checkpoint(rt(), folder.path() / "c");
  expect_only_halos((-checkpoint.load<double>("first")).eval(), csr, 1, 2);
  expect_only_halos(checkpoint.load<double>("second"), csr, 1, 2);
}

TEST_P(SparseLinks, AWideMatrixLeavesItsOperandWhereItIs) {
  spread();
  const Csr<double> csr =
      csr_with({side, 50}, [](Index row) -> std::set<Index> { return {row % 50, row * 7 % 43}; });
  const Cells tall = upload_csr(rt(), csr, 50);
  const Cells y = whole_numbers(side, 1);
  Cells sums = matmul(tall.t(), y).eval();
  EXPECT_LE(bytes_sent_by([&] { sums = matmul(tall.t(), y).eval(); }), dense_bytes(y) / 50);
  std::vector<double> wanted = host_product(csr, y.to_vector(), 1, true);
  wanted.resize(50);
  EXPECT_EQ(sums.to_vector(), wanted);
}

TEST_P(SparseLinks, ManyGroupsAreSummedWhereTheirRowsLive) {
  constexpr Index rows = 1 << 19;
  constexpr Index count = 3000;
  start({.device = 128, .split = job_size() > 1 ? 2 : 4, .block_size = 2_MiB});
  const Cells table = whole_numbers(rows, 4);
  const Matrix<Index> groups = rt().random_integers(rows, 1, 0, count, 3).eval();
  Cells sums;
  EXPECT_LE(bytes_sent_by([&] { sums = sum_by_group(table, groups, count).eval(); }),
            dense_bytes(table) / 10);
  const std::vector<double> cells = table.to_vector();
  std::vector<double> wanted(count * 4);
  for (Index row = 0; const Index group : groups.to_vector()) {
    for (Index col = 0; col < 4; ++col) wanted[group * 4 + col] += cells[row * 4 + col];
    ++row;
  }
  EXPECT_TRUE(sums.to_vector() == wanted);
}

/// On two or four ranks, the eight devices are theirs together.
class SparseShares : public SparseLinks {
 protected:
  void SetUp() override {
    SparseLinks::SetUp();
    if (IsSkipped()) return;
    if (8 % job_size() != 0) GTEST_SKIP() << "needs eight devices in all";
    spread_over(8 / job_size());
  }
};

INSTANTIATE_TEST_SUITE_P(Api, SparseShares, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(SparseShares, EightDevicesShareAProductEvenly) {
  // Some have nine or ten tiles' worth of entries.
  for (const Index rows : {8192, 9000, 10'000, 14'000, 36'000, 65'536}) {
    const RowPattern scattered = [=](Index row) {
      std::set<Index> cols;
      for (Index k = 0; k < 6; ++k) cols.insert((row * 40503 + k * 10007) % rows);
      return cols;
    };
    for (const RowPattern& pattern : {scattered, RowPattern(tridiagonal)}) {
      const Cells matrix = upload_csr(rt(), csr_with({rows, rows}, pattern), rows);
      // With few tiles, the one task that gathers a vector would count as much as each of them.
      for (const Index width : {rows > 50'000 ? 1 : 32, 16}) {
        const Cells x = whole_numbers(rows, width);
        EXPECT_LE(imbalance_of([&] { matmul(matrix, x).eval(); }), 1.5)
            << rows << " x " << width << ", " << matrix.nnz() << " entries";
      }
    }
  }
}

TEST_P(SparseShares, FullRowsAtTheTopDoNotStayOnOneDevice) {
  constexpr Index rows = 16'384;
  const Csr<double> csr = csr_with({rows, rows}, [](Index row) {
    std::set<Index> cols;
    for (Index k = 0; k < (row < 2048 ? 100 : 1); ++k) cols.insert((row + k * 163) % rows);
    return cols;
  });
  const Cells matrix = upload_csr(rt(), csr, rows);
  const Cells x = whole_numbers(rows, 4);
  Cells y;
  EXPECT_LE(imbalance_of([&] { y = matmul(matrix, x).eval(); }), 1.5);
  EXPECT_TRUE(y.to_vector() == host_product(csr, x.to_vector(), 4));
}

TEST_P(SparseShares, ASmallMatrixSharesOutAWideOperand) {
  const Csr<double> csr = csr_with({200, 200}, tridiagonal);
  const Cells matrix = upload_csr(rt(), csr, 200);
  const Cells x = whole_numbers(200, 2048);
  Cells y;
  EXPECT_LE(imbalance_of([&] { y = matmul(matrix, x).eval(); }), 1.5);
  EXPECT_TRUE(y.to_vector() == host_product(csr, x.to_vector(), 2048));
}

TEST_P(SparseShares, EightDevicesShareSumsByGroupEvenly) {
  for (const Index rows : {131'072, 400'000}) {
    const Cells table = whole_numbers(rows, 8);
    for (const Index count : {20, 1000, 5000, 100'000}) {
      const Matrix<Index> groups = rt().random_integers(rows, 1, 0, count, 3).eval();
      EXPECT_LE(imbalance_of([&] { sum_by_group(table, groups, count).eval(); }), 1.5)
          << rows << " rows in " << count << " groups";
    }
  }
}

}  // namespace
}  // namespace spillway::test
