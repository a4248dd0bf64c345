// Arrays in checkpoints. The bytes of the format are tested in tests/runtime.
#include "tests/files/file_fixture.hpp"
#include "tests/nd/exchange/samples.hpp"

namespace spillway::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

SPILLWAY_SUITE(ArrayCheckpoints, back_ends());

TEST_P(ArrayCheckpoints, EveryTypeRankAndViewComesBack) {
  const SharedFolder folder;
  const std::vector<Array> arrays = sample_arrays(rt());
  std::vector<NamedMatrix> named;
  named.reserve(arrays.size());
  for (const Array& array : arrays) named.emplace_back(std::to_string(named.size()), array);
  save(folder.path() / "c", named);
  const Checkpoint saved(rt(), folder.path() / "c");
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const std::string name = std::to_string(i);
    EXPECT_TRUE(is_same_array(saved.load_array(name), arrays[i]));
    const auto [type, shape, is_sparse] = saved.entry(name);
    EXPECT_TRUE(type == arrays[i].dtype() && shape == arrays[i].shape() && !is_sparse);
    ASSERT_EQ(saved.holds<std::int16_t>(name), type == DType::int16 && shape.size() == 2);
    if (!saved.holds<std::int16_t>(name)) continue;
    EXPECT_TRUE(is_same_array(Array(saved.load<std::int16_t>(name)), arrays[i]));
  }
}

TEST_P(ArrayCheckpoints, LaterWorkHasTheSameBits) {
  const SharedFolder folder;
  const Array a = reshape(Array(rt().random_normal<double>(600, 20, 1)), {20, 30, 20}).eval();
  const Slice inner{1, -1};
  for (const Array& view : {a, permute_dims(a, {2, 0, 1}), a[{inner, inner, inner}]}) {
    save(folder.path() / "c", {{"x", view}});
    const Array back = Checkpoint(rt(), folder.path() / "c").load_array("x");
    for (const Axes& along : {all_axes, Axes(0), Axes{0, 2}}) {
      EXPECT_TRUE(is_same_array(sum(back, along), sum(view, along)));
    }
  }
}

TEST_P(ArrayCheckpoints, MatricesAndArraysMixAndTheOldVersionIsKeptWhereItWillDo) {
  const SharedFolder folder;
  const auto path = folder.path() / "c";
  const auto matrix = rt().from_rows<float>({{1, 0, 3}, {0, 5, 0}});
  save(path, {{"s", matrix.to_sparse().t()}, {"t", matrix_transpose(Array(matrix))}});
  EXPECT_EQ(contents_of(path).at(16), 1);
  const Checkpoint old(rt(), path);
  EXPECT_TRUE(old.entry("s").is_sparse);
  EXPECT_THAT(old.entry("s").shape, ElementsAre(3, 2));
  EXPECT_TRUE(is_same_array(old.load_array("s"), old.load_array("t")));

  save(path,
       {{"m", matrix.cast<float16>().t()}, {"v", arange(rt(), 3)}, {"s", matrix.to_sparse()}});
  EXPECT_EQ(contents_of(path).at(16), 2);
  const Checkpoint saved(rt(), path);
  EXPECT_THAT(saved.load<float16>("m").cast<float>().to_vector(), ElementsAre(1, 0, 0, 5, 3, 0));
  EXPECT_EQ(saved.load<float>("s").nnz(), 3);
  EXPECT_THAT(failure_of<ArgumentError>([&] { return saved.load<Index>("v"); }),
              HasSubstr("load_array"));
  EXPECT_THROW((void)saved.entry("absent"), ArgumentError);
  EXPECT_THROW((void)saved.load_array("absent"), ArgumentError);
  EXPECT_THROW(save(path, {{"x", Array()}}), ArgumentError);
}

}  // namespace
}  // namespace spillway::test
