#include "runtime/graph/layout.hpp"

#include <gtest/gtest.h>

#include <array>
#include <set>
#include <vector>

namespace spillway::runtime {
namespace {

using Positions = std::vector<Index>;

constexpr std::size_t block_bytes = 1U << 20U;  // 256 x 512 doubles
constexpr std::size_t gpu_block_bytes = 128U << 20U;

Positions ends_of(const Cuts& cuts) {
  Positions ends(cuts.count());
  for (Index part = 0; part < cuts.count(); ++part) ends[part] = cuts[part].end;
  return ends;
}

Rect first_block(Index rows, Index cols) {
  return choose_layout(rows, cols, sizeof(double), block_bytes).block(0);
}

TEST(LayoutCuts, TheLastPartIsRagged) {
  EXPECT_EQ(ends_of(Cuts(20, 8)), (Positions{8, 16, 20}));
  EXPECT_EQ(ends_of(Cuts(20, 8).halved()), (Positions{4, 8, 12, 16, 20}));
  EXPECT_EQ(ends_of(Cuts(20)), Positions{20});
  EXPECT_EQ(Cuts(0).count(), 0);
  EXPECT_EQ(Cuts(5, 64), Cuts(5));
}

TEST(LayoutCuts, ASliceKeepsItsParentsCuts) {
  const Cuts slice = Cuts(40, 8).slice({13, 35});
  EXPECT_EQ(ends_of(slice), (Positions{3, 11, 19, 22}));
  EXPECT_EQ(slice.find(2), 0);
  EXPECT_EQ(slice.find(3), 1);
  EXPECT_EQ(slice.slice({4, 20}), Cuts(40, 8).slice({17, 33}));
  EXPECT_EQ(Cuts(40, 8).slice({9, 15}), Cuts(6));
}

TEST(LayoutCuts, AreRefinedOnlyByCutsThatNest) {
  const Cuts coarse(40, 16, 5);
  EXPECT_EQ(coarse.refined_by(Cuts(40, 4, 1)), Cuts(40, 4, 1));
  EXPECT_EQ(coarse.refined_by(Cuts(40, 4, 2)), coarse);
  EXPECT_EQ(coarse.refined_by(Cuts(40, 32, 5)), coarse);
  EXPECT_EQ(coarse.refined_by(Cuts(40)), coarse);
  EXPECT_EQ(Cuts(40).refined_by(coarse), coarse);
}

TEST(Layouts, TallMatricesGetPanelsAndSquareOnesTiles) {
  EXPECT_EQ(first_block(1'000'000, 100), (Rect{{0, 1024}, {0, 100}}));
  EXPECT_EQ(first_block(1'000'000, 1000), (Rect{{0, 128}, {0, 1000}}));
  EXPECT_EQ(first_block(5000, 5000), (Rect{{0, 256}, {0, 256}}));
  EXPECT_EQ(first_block(2, 1'000'000), (Rect{{0, 2}, {0, 65'536}}));
}

TEST(Layouts, MiddlingMatricesAreSpreadAndSmallOnesAreNot) {
  EXPECT_EQ(choose_layout(2048, 64, sizeof(double), block_bytes).block_count(), 8);
  EXPECT_EQ(choose_layout(64, 64, sizeof(double), block_bytes).block_count(), 1);
  EXPECT_EQ(choose_layout(16384, 4096, sizeof(double), gpu_block_bytes).block_count(), 8);
  EXPECT_EQ(choose_layout(4096, 4096, sizeof(double), gpu_block_bytes).block_count(), 2);
  for (const Index cols : {1, 64, 4096}) {  // 256 MiB
    EXPECT_EQ(choose_layout((Index{1} << 25U) / cols, cols, sizeof(double), gpu_block_bytes)
                  .block_count(),
              8);
  }
  EXPECT_EQ(choose_layout(0, 64, sizeof(double), block_bytes).block_count(), 0);
  EXPECT_EQ(choose_layout(64, 0, sizeof(double), block_bytes).block_count(), 0);
}

TEST(Layouts, SpreadingNeverMakesMoreBlocksThanEightDevicesTake) {
  EXPECT_EQ(choose_layout(5 * Index{2048}, 64, sizeof(double), block_bytes).block_count(), 5);
}

TEST(Layouts, AProductIsSpreadFurtherThanAPass) {
  const auto blocks_of_product = [](Index rows) {
    const Layout fresh = choose_layout(rows, 4096, sizeof(double), gpu_block_bytes);
    return spread_product(fresh, sizeof(double), gpu_block_bytes).block_count();
  };
  EXPECT_EQ(blocks_of_product(4096), 8);
  EXPECT_EQ(blocks_of_product(1024), 2);
  EXPECT_EQ(blocks_of_product(512), 1);
}

TEST(Layouts, NoBlockPassesTheBlockSize) {
  constexpr std::array<Index, 9> extents{1, 2, 7, 64, 255, 257, 1025, 46'341, 3'000'000'000};
  for (const std::size_t limit : {64UL, 100UL, 4096UL, 1'000'000UL, 1UL << 32U}) {
    for (const Index rows : extents) {
      for (const Index cols : extents) {
        if (rows == extents.back() && cols == extents.back()) continue;
        SCOPED_TRACE(testing::Message() << rows << " x " << cols << " in blocks of " << limit);
        const Layout floats = choose_layout(rows, cols, sizeof(float), limit);
        ASSERT_EQ(floats.whole(), (Rect{{0, rows}, {0, cols}}));
        ASSERT_LE(floats.block(0).cells() * sizeof(float), limit);
        ASSERT_EQ(fit_layout(floats, sizeof(float), limit), floats);
        ASSERT_LE(fit_layout(floats, sizeof(double), limit).block(0).cells() * sizeof(double),
                  limit);
      }
    }
  }
}

TEST(Layouts, ARectangleIsVisitedOncePerBlockThatItMeets) {
  const Layout layout{Cuts(20, 8), Cuts(10, 4)};
  Positions indices;
  std::vector<Rect> parts;
  layout.for_each_part({{7, 16}, {5, 10}}, [&](Index index, const Rect& part) {
    EXPECT_EQ(layout.find(part), index);
    indices.push_back(index);
    parts.push_back(part.within(layout.block(index)));
  });
  EXPECT_EQ(indices, (Positions{1, 2, 4, 5}));
  EXPECT_EQ(parts, (std::vector<Rect>{
                       {{7, 8}, {1, 4}}, {{7, 8}, {0, 2}}, {{0, 8}, {1, 4}}, {{0, 8}, {0, 2}}}));
}

}  // namespace
}  // namespace spillway::runtime
