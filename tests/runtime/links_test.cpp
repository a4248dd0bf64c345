// What crosses the links between devices and ranks, and how evenly the devices share the work.
#include <vector>

#include "tests/support/links.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Links = LinksTest;
INSTANTIATE_TEST_SUITE_P(Api, Links, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(Links, AStencilSendsOnlyItsHalos) {
  // Tiles that a grid of devices divides, tiles that none does, and panels.
  for (const auto [rows, cols] : {Extents{1024, 1024}, Extents{1100, 1100}, Extents{8192, 128}}) {
    SCOPED_TRACE(testing::Message() << rows << " x " << cols);
    const auto step = [&, rows = rows, cols = cols](Cells& grid) {
      const Range down{1, rows - 1};
      const Range across{1, cols - 1};
      grid.set(down, across,
               0.25 * (grid.slice({0, rows - 2}, across) + grid.slice({2, rows}, across) +
                       grid.slice(down, {0, cols - 2}) + grid.slice(down, {2, cols})));
      grid.eval();
    };
    std::vector<std::vector<double>> results;
    for (const int split : {1, 4}) {
      spread_over(split);
      Cells grid = rt().random_uniform<double>(rows, cols, 1).eval();
      for (int i = 0; i < 3; ++i) {
        EXPECT_LE(bytes_sent_by([&] { step(grid); }), dense_bytes(grid) / 100 * split * job_size());
      }
      results.push_back(grid.to_vector());
    }
    EXPECT_TRUE(results[0] == results[1]);
  }
}

TEST_P(Links, AFewRowsArePickedWhereTheyLive) {
  spread_over(4);
  for (const Index rows : {2048, 16384}) {
    const Cells table = upload_counting(rt(), {rows, 64}).matrix;
    const Matrix<Index> wanted = rt().random_integers(50, 1, 0, rows, 2).eval();
    Cells picked;
    EXPECT_LE(bytes_sent_by([&] { picked = take_rows(table, wanted); }),
              2 * 50 * 64 * sizeof(double));
    const std::vector<Index> named = wanted.to_vector();
    EXPECT_TRUE(matches(picked, tabulate(50, 64, [&](Index row, Index col) -> Cell {
                          return named[row] * 64 + col;
                        })));
  }
}

TEST_P(Links, ALongSumSendsAPartialResultForEachDevice) {
  spread_over(4);
  const Cells x = rt().random_uniform<double>(256 * 64 * job_size(), 64, 1).eval();
  Cells gram;
  const std::uint64_t sent = bytes_sent_by([&] { gram = matmul(x.t(), x).eval(); });
  // Subtrees of 8 parts do not straddle devices.
  EXPECT_LE(sent, 2 * dense_bytes(gram) * 4 * job_size());
}

TEST_P(Links, AReshapeSendsLittleMoreThanItsCells) {
  spread_over(4);
  const Cells x = rt().random_uniform<double>(8192, 64, 1).eval();
  for (const Extents to : {Extents{512, 1024}, Extents{1 << 19, 1}, Extents{4096, 128}}) {
    EXPECT_LE(bytes_sent_by([&] { reshape(x, to.rows, to.cols).eval(); }), dense_bytes(x) / 2 * 3)
        << to.rows;
  }
}

TEST_P(Links, EightDevicesShareTheWorkEvenly) {
  if (job_size() > 1) GTEST_SKIP() << "these have too few blocks for more devices";
  spread_over(8);
  const Cells x = rt().random_uniform<double>(1536, 1536, 1).eval();
  const Cells definite = (x + x.t() + 4000 * rt().identity<double>(1536)).eval();
  EXPECT_LE(imbalance_of([&] { cholesky(definite, {.tolerance = 0}).eval(); }), 1.5);

  const Cells tall = rt().random_uniform<double>(65536, 16, 2).eval();
  const Matrix<Index> groups = rt().random_integers(65536, 1, 0, 20, 3).eval();
  EXPECT_LE(imbalance_of([&] { sum_by_group(tall, groups, 20).eval(); }), 1.5);

  Csr<double> entries{{0}, {}, {}};
  for (Index row = 0; row < 65536; ++row) {
    for (Index k = 0; k < 6; ++k) {
      entries.columns.push_back((row * 40503 + k * 10007) % 65536);
      entries.values.push_back(1);
    }
    entries.offsets.push_back(std::ssize(entries.columns));
  }
  const Cells links = upload_csr(rt(), entries, 65536);
  EXPECT_LE(imbalance_of([&] { matmul(links, tall).eval(); }), 1.5);
}

}  // namespace
}  // namespace spillway::test
