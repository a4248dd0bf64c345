// Arrays as values, their conversions and their errors, against answers worked out by hand.
#include <gmock/gmock.h>

#include <spillway/array.hpp>
#include <sstream>

#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

SPILLWAY_SUITE(ArrayBasics, back_ends());

TEST_P(ArrayBasics, SlicesPermutationsAndSumsOfASmallVolume) {
  const Array a = reshape(arange(rt(), 24), {2, 3, 4});
  EXPECT_THAT((a[{1, Slice{.step = -2}, Slice{1, 3}}].to_vector<Index>()),
              ElementsAre(21, 22, 13, 14));
  EXPECT_THAT(permute_dims(a, {2, 0, 1})[3].to_vector<Index>(), ElementsAre(3, 7, 11, 15, 19, 23));
  EXPECT_THAT(sum(a, {0, 2}).to_vector<Index>(), ElementsAre(60, 92, 124));
  EXPECT_EQ(mean(a).item<double>(), 11.5);
  EXPECT_THAT(a[a > 20].to_vector<Index>(), ElementsAre(21, 22, 23));
}

}  // namespace
}  // namespace spillway::test
