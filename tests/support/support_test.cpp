// The other tests are only as good as the reference and the comparison, so these pin both.
#include <gtest/gtest.h>

#include "tests/support/compare.hpp"
#include "tests/support/reference.hpp"

namespace spillway::test {
namespace {

TEST(HostComparison, NoticesEachKindOfDifference) {
  const Tolerance loose{.relative = 0.5, .absolute = 1};
  EXPECT_TRUE(matches(scalar(7), scalar(4), loose));
  EXPECT_FALSE(matches(scalar(7.5), scalar(4), loose));
  EXPECT_FALSE(matches(HostMatrix(0, 3), HostMatrix(3, 0)));
  EXPECT_FALSE(matches(table({{1, 2}, {3, 4}}), table({{1, 2}, {3, 5}})));
  EXPECT_FALSE(matches(scalar(not_a_number), scalar(1), loose));
  EXPECT_FALSE(matches(scalar(1), scalar(not_a_number), loose));
  EXPECT_FALSE(matches(scalar(1), scalar(infinity), loose));
  EXPECT_FALSE(matches(scalar(highest_index - 1), scalar(highest_index)));
  EXPECT_TRUE(matches(scalar(-0.0), scalar(0)));
  EXPECT_FALSE(identical(scalar(-0.0), scalar(0)));
  EXPECT_TRUE(identical(scalar(not_a_number), scalar(not_a_number)));
}

TEST(HostReference, ArithmeticWorkedByHand) {
  const HostMatrix a = table({{1, 6, 2}, {5, 6, 4}});
  EXPECT_TRUE(matches(table({{10}, {20}}) - table({{1, 2}}), table({{9, 8}, {19, 18}})));
  EXPECT_TRUE(matches(reference::matmul(a, reference::transpose(a)), table({{41, 49}, {49, 77}})));
  EXPECT_TRUE(matches(reference::prod(a, per_row), table({{12}, {120}})));
  EXPECT_TRUE(matches(reference::mean(a), scalar(4)));
  EXPECT_TRUE(matches(reference::var(a, per_col, 1), table({{8, 0, 2}})));
  EXPECT_TRUE(matches(reference::argmax(a), scalar(1)));
  EXPECT_TRUE(matches(reference::argmin(table({{2, not_a_number, -4, not_a_number}})), scalar(1)));
}

TEST(HostReference, RearrangementsWorkedByHand) {
  HostMatrix a = numbered(2, 3);
  EXPECT_TRUE(matches(reference::hstack({reference::slice(a, all, {2, 3}), a}),
                      table({{2, 0, 1, 2}, {5, 3, 4, 5}})));
  EXPECT_TRUE(matches(reference::diag(a), table({{0}, {4}})));
  EXPECT_TRUE(matches(reference::diag(table({{7, 8}})), table({{7, 0}, {0, 8}})));
  reference::set(a, all, {1, all.end}, table({{8}, {9}}));
  EXPECT_TRUE(matches(a, table({{0, 8, 8}, {3, 9, 9}})));
}

}  // namespace
}  // namespace spillway::test
