#include "runtime/loops/overlaps.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace spillway::runtime {
namespace {

/// Compares the parts with a grid on which the rectangles are painted in order.
void expect_painted_cells(const std::vector<Rect>& rects, Index side) {
  using Grid = std::vector<std::size_t>;
  const std::size_t blank = rects.size();
  const auto paint = [&](Grid& grid, const Rect& rect, std::size_t source) {
    Index repainted = 0;
    for (Index row = rect.rows.begin; row < rect.rows.end; ++row) {
      for (Index col = rect.cols.begin; col < rect.cols.end; ++col) {
        repainted += std::exchange(grid.at(row * side + col), source) != blank ? 1 : 0;
      }
    }
    return repainted;
  };
  Grid wanted(side * side, blank);
  for (std::size_t i = 0; i < rects.size(); ++i) paint(wanted, rects[i], i);
  Grid got(side * side, blank);
  for (const VisiblePart& part : visible_parts(rects)) {
    ASSERT_FALSE(part.rect.empty());
    ASSERT_EQ(part.rect.overlap(rects.at(part.source)), part.rect);
    ASSERT_EQ(paint(got, part.rect, part.source), 0);
  }
  EXPECT_EQ(got, wanted);
}

/// Rectangle `i` of `n`, within a square whose side is `2 * n`.
using RectPattern = std::function<Rect(Index i, Index n)>;

std::map<std::string, RectPattern> rect_patterns() {
  const auto cell = [](Index row, Index col) { return Rect{{row, row + 1}, {col, col + 1}}; };
  const auto row = [](Index i, Index n) { return Rect{{i, i + 1}, {0, n}}; };
  const auto square = [](Index n) { return Rect{{0, n}, {0, n}}; };
  const auto column = [=](Index i, Index n) { return row(i, n).transposed(); };
  return {
      {"cells, twice each", [=](Index i, Index) { return cell(i / 14, i / 2 % 7); }},
      {"rows", row},
      {"columns", column},
      {"one rectangle", [=](Index, Index n) { return square(n); }},
      {"cells over a square",
       [=](Index i, Index n) { return i == 0 ? square(n) : cell(i, i * 7 % n); }},
      {"sliding rows", [](Index i, Index n) { return Rect{{i, i + n}, {0, n}}; }},
      {"sliding columns", [](Index i, Index n) { return Rect{{0, n}, {n - i, 2 * n - i}}; }},
      {"sliding squares", [](Index i, Index n) { return Rect{{i, i + n}, {i, i + n}}; }},
      {"shrinking squares", [](Index i, Index n) { return Rect{{i, 2 * n - i}, {i, 2 * n - i}}; }},
      {"rows over columns",
       [=](Index i, Index n) { return i < n / 2 ? column(i, n / 2) : row(i - n / 2, n); }},
      {"a hidden lattice", [=](Index i, Index n) {
         if (i >= n - 5) return square(n);
         return i % 2 == 0 ? row(i, n) : column(i, n);
       }}};
}

std::vector<Rect> rects_of(const RectPattern& pattern, Index n) {
  std::vector<Rect> rects(n);
  for (Index i = 0; i < n; ++i) rects[i] = pattern(i, n);
  return rects;
}

TEST(VisibleParts, EmptyRectanglesShowNothing) {
  EXPECT_TRUE(visible_parts({}).empty());
  EXPECT_TRUE(visible_parts({{{2, 2}, {0, 5}}, {{0, 5}, {3, 3}}}).empty());
}

TEST(VisibleParts, ARectangleThatNoLaterOneMeetsStaysWhole) {
  const Rect last{{2, 30}, {3, 29}};
  std::vector<Rect> rects = rects_of(rect_patterns().at("cells over a square"), 32);
  rects.push_back(last);
  std::vector<Rect> of_last;
  for (const VisiblePart& part : visible_parts(rects)) {
    if (part.source == rects.size() - 1) of_last.push_back(part.rect);
  }
  EXPECT_EQ(of_last, std::vector<Rect>{last});
}

TEST(VisibleParts, RandomRectanglesMatchAPaintedGrid) {
  std::mt19937_64 engine(1);
  for (int trial = 0; trial < 1000 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Index side = 1 + trial % 23;
    const auto some_span = [&] {
      const auto begin = static_cast<Index>(engine() % side);
      return Span{begin, begin + static_cast<Index>(engine() % (side - begin + 1))};
    };
    std::vector<Rect> rects(engine() % 40);
    for (Rect& rect : rects) rect = {some_span(), some_span()};
    expect_painted_cells(rects, side);
  }
}

TEST(VisibleParts, OrdinaryPatternsMatchAPaintedGrid) {
  for (const auto& [name, pattern] : rect_patterns()) {
    SCOPED_TRACE(name);
    expect_painted_cells(rects_of(pattern, 30), 60);
  }
}

TEST(VisibleParts, OrdinaryPatternsGiveAFewPartsForEachRectangle) {
  for (const auto& [name, pattern] : rect_patterns()) {
    const std::vector<Rect> rects = rects_of(pattern, 10'000);
    EXPECT_LE(visible_parts(rects).size(), 4 * rects.size()) << name;
  }
}

}  // namespace
}  // namespace spillway::runtime
