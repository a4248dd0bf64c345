// Random positions in an array that is far larger than the random programs have.
#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <spillway/array.hpp>

#include "tests/support/links.hpp"

namespace spillway::test {
namespace {

class ArrayPositions : public LinksTest {
 protected:
  static constexpr Index side = 128;
  static constexpr Index cells = side * side * side;

  /// Its cells are their row-major positions.
  Array cube() { return reshape(arange(rt(), cells, DType::int32), {side, side, side}).eval(); }

  /// In sizes of that cube.
  double written_by(const std::function<void()>& action) {
    return static_cast<double>(cost_of(rt(), action).bytes_written) / (4 * cells);
  }
};
INSTANTIATE_TEST_SUITE_P(Api, ArrayPositions, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(ArrayPositions, ReadingAFewAlongAnyAxisLeavesTheRestAlone) {
  spread_over(2);
  const Array a = cube();
  const Array places = from_host(rt(), {2}, std::vector<Index>{77, 3});
  Array layers;
  EXPECT_LT(written_by([&] { layers = a[{all, places, Slice{.step = -1}}].eval(); }), 0.25);
  EXPECT_EQ((layers[{5, 0, 0}].item<Index>()), (5 * side + 77) * side + side - 1);
  EXPECT_LT(written_by([&] { layers = a[{all, arange(rt(), side) == 9}].eval(); }), 0.25);
  EXPECT_EQ((layers[{100, 0, 2}].item<Index>()), (100 * side + 9) * side + 2);
  const Array vast = broadcast_to(a[0], {Index{1} << 24U, side, side});
  EXPECT_LT(written_by([&] { layers = vast[{places * 200'000, ellipsis}].eval(); }), 0.25);
  EXPECT_EQ((layers[{1, 2, 3}].item<Index>()), 2 * side + 3);
}

TEST_P(ArrayPositions, AssigningToHundredsChangesOnlyTheirBlocks) {
  spread_over(2);
  Array a = cube();
  std::vector<int> wanted(cells);
  std::iota(wanted.begin(), wanted.end(), 0);
  std::mt19937_64 engine(1);
  std::vector<Index> numbers(1500);
  for (int i = 0; Index & number : numbers) {
    // Within four layers, and some of them twice.
    number = 40 * side * side + static_cast<Index>(engine() % (4 * side * side));
    wanted[number] = -++i;
  }
  const Array places = from_host(rt(), {30, 50}, numbers);
  const Subscripts subscripts{floor_div(places, side * side), mod(floor_div(places, side), side),
                              mod(places, side)};
  const Array values = reshape(-1 - arange(rt(), places.size()), places.shape());
  EXPECT_LT(written_by([&] {
              a.set(subscripts, values);
              a.eval();
            }),
            0.125);
  EXPECT_TRUE(a.to_vector<int>() == wanted);
  for (Index& number : numbers) number = wanted[number];
  EXPECT_EQ(a[subscripts].to_vector<Index>(), numbers);
}

}  // namespace
}  // namespace spillway::test
