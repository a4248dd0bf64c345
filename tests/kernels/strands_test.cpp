// How the passes that scale a system share its cells, in either back end's shape.
#include <gmock/gmock.h>

#include <vector>

#include "kernels/factor/work.hpp"

namespace spillway::kernels::factor {
namespace {

template <bool IsGpu>
struct KindOfMachine {
  static constexpr bool is_gpu = IsGpu;
};

template <bool IsGpu>
void expect_one_visit_each(Index side) {
  SCOPED_TRACE(testing::Message() << "side " << side << (IsGpu ? " on a GPU" : ""));
  const Strands<KindOfMachine<IsGpu>> strands(side);
  std::vector<char> cells(side * side);
  std::vector<char> parts(side * strands.bands.count);
  for (Index i = 0; i < strands.count(); ++i) {
    const auto [line, first, end, step, part] = strands[i];
    for (Index cell = first; cell < end; cell += step) ++cells.at(line * side + cell);
    if (part < 0) continue;
    ++parts.at(part);
    ASSERT_EQ(part % side, line);
  }
  EXPECT_EQ(cells, std::vector<char>(cells.size(), 1));
  EXPECT_EQ(parts, std::vector<char>(parts.size(), 1));
}

TEST(Strands, VisitEachCellOnceAndFillEachPartialSum) {
  for (const Index side : {1, 3, 32, 33, 130, 257, 301, 2048, 2051}) {
    expect_one_visit_each<false>(side);
    expect_one_visit_each<true>(side);
  }
}

}  // namespace
}  // namespace spillway::kernels::factor
