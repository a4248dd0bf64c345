// Cells of every type in other code's hands: DLPack, device memory, `map_blocks` and local rows.
#include <cstdint>
#include <cstring>
#include <spillway/cuda.hpp>

#include "runtime/interop/dlpack_structs.hpp"
#include "runtime/interop/strided_cells.hpp"
#include "tests/nd/exchange/samples.hpp"

namespace spillway::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

SPILLWAY_SUITE(ArrayTensors, back_ends());

TEST_P(ArrayTensors, EveryTypeAndRankGoesThroughBothStructs) {
  const cuda::Context held = cuda::ContextPool(rt()).reserve(0);
  const DlpackDevice device = dlpack_device(rt());
  EXPECT_EQ(device.type, on_gpu() ? kDLCUDA : kDLCPU);
  EXPECT_EQ(dlpack_stream(rt(), device).has_value(), on_gpu());
  for (const Array& array : sample_arrays(rt())) {
    DLManagedTensor* on_host = to_dlpack(array, {.device = DlpackDevice{}});
    const DLTensor& fields = on_host->dl_tensor;
    EXPECT_EQ(fields.device.device_type, kDLCPU);
    EXPECT_EQ(Shape(fields.shape, fields.shape + fields.ndim), array.shape());
    const std::string bytes = cell_bytes_of(array);
    EXPECT_EQ(std::string_view(static_cast<const char*>(fields.data), bytes.size()), bytes);
    EXPECT_TRUE(is_same_array(from_dlpack(rt(), on_host), array));

    DLManagedTensorVersioned* versioned =
        to_versioned_dlpack(array, {.stream = dlpack_stream(rt(), device)});
    EXPECT_TRUE(versioned->version.major == 1 && versioned->flags == 2);
    EXPECT_EQ(versioned->dl_tensor.device.device_type, device.type);
    EXPECT_TRUE(is_same_array(from_dlpack(rt(), versioned), array));
  }
}

TEST_P(ArrayTensors, TypesHaveTheStandardsCodes) {
  std::vector<int> codes;
  for (const DType type :
       {DType::int8, DType::uint16, DType::float16, DType::bfloat16, DType::boolean}) {
    DLManagedTensor* tensor = to_dlpack(zeros(rt(), {2}, type), {.stream = 1});
    codes.push_back(100 * tensor->dl_tensor.dtype.code + tensor->dl_tensor.dtype.bits);
    delete_dlpack(tensor);
  }
  EXPECT_THAT(codes, ElementsAre(8, 116, 216, 416, 608));
}

TEST_P(ArrayTensors, ForeignTensorsMayHaveAnyStrides) {
  for (const DType type : {DType::uint8, DType::float64}) {
    const Array a = sample_array(rt(), {12, 20, 70}, type);
    for (const DlpackDevice device : {DlpackDevice{}, dlpack_device(rt())}) {
      DLManagedTensor* owner = to_dlpack(a, {.device = device});
      const auto take = [&](Shape shape, Shape strides, Index first) {
        DLManagedTensor view{owner->dl_tensor, nullptr, nullptr};
        view.dl_tensor.ndim = static_cast<int>(shape.size());
        view.dl_tensor.shape = shape.data();
        view.dl_tensor.strides = strides.empty() ? nullptr : strides.data();
        view.dl_tensor.byte_offset = first * info_of(type).size_bytes;
        return from_dlpack(rt(), &view);
      };
      EXPECT_TRUE(is_same_array(take({11, 20, 70}, {}, 1400), a[Slice{.start = 1}]));
      EXPECT_TRUE(is_same_array(take({70, 12, 20}, {1, 1400, 70}, 0), permute_dims(a, {2, 0, 1})));
      EXPECT_TRUE(is_same_array(take({12, 10, 69}, {-1400, 140, 1}, 15401),
                                a[{Slice{.step = -1}, Slice{.step = 2}, Slice{.start = 1}}]));
      EXPECT_TRUE(is_same_array(take({9, 4, 70, 1}, {0, 0, 1, 5}, 0),
                                broadcast_to(a[{0, 0, all, new_axis}], {9, 4, 70, 1})));
      EXPECT_TRUE(
          is_same_array(take({1, 5600}, {9, 3}, 0), reshape(a, {1, -1})[{all, Slice{.step = 3}}]));
      delete_dlpack(owner);
    }
  }
}

TEST(StridedCopies, NoBoxReachesFurtherThan32BitsCount) {
  constexpr Index far = Index{1} << 30U;
  const runtime::StridedCells cells{nullptr, DType::uint8, {{5, 3}, 5, 3}, {1, -2 * far}};
  std::vector<Index> sources(15, 1);
  for (const auto& box : cells.copy_of({{0, 5}, {0, 3}}).boxes) {
    ASSERT_EQ(box.axes.size(), 1U);
    const auto [extent, from, to] = box.axes[0];
    EXPECT_EQ(from, 1);
    for (Index i = 0; i < extent; ++i) sources.at(box.to + i * to) = box.from + i * from;
  }
  for (Index i = 0; i < 15; ++i) EXPECT_EQ(sources[i], i / 3 - i % 3 * 2 * far);
}

TEST_P(ArrayTensors, ARefusedTensorIsStillTheCallers) {
  std::array<std::uint8_t, 2> flags{0, 9};
  Shape shape(9, 1);
  shape[0] = 2;
  int deleted = 0;
  DLManagedTensorVersioned good{
      {1, 3},
      &deleted,
      [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      1,
      {flags.data(), {kDLCPU, 0}, 1, {6, 8, 1}, shape.data(), nullptr, 0}};
  const auto refusal = [&](const auto& spoil) {
    DLManagedTensorVersioned bad = good;
    spoil(bad);
    return failure_of<Error>([&] { return from_dlpack(rt(), &bad); });
  };
  EXPECT_THAT(refusal([](auto& bad) { bad.version.major = 2; }), HasSubstr("DLPack 2"));
  EXPECT_THAT(refusal([](auto& bad) { bad.dl_tensor.ndim = 9; }), HasSubstr("8 axes"));
  EXPECT_THAT(refusal([](auto& bad) { bad.dl_tensor.dtype = {kDLComplex, 64, 1}; }),
              HasSubstr("code 5"));
  EXPECT_THAT(refusal([](auto& bad) { bad.dl_tensor.device = {kDLCUDA, 99}; }),
              HasSubstr("number 99"));
  EXPECT_THAT(refusal([](auto& bad) { bad.dl_tensor.data = nullptr; }), HasSubstr("address"));
  EXPECT_EQ(deleted, 0);
  EXPECT_EQ(cell_bytes_of(from_dlpack(rt(), &good)), std::string("\0\1", 2));
  EXPECT_EQ(deleted, 1);
  EXPECT_THROW((void)to_dlpack(zeros(rt(), {1}), {.device = DlpackDevice{kDLCUDA, 99}}),
               ArgumentError);
  EXPECT_THROW((void)dlpack_stream(rt(), {kDLROCM, 0}), ArgumentError);
}

template <Element T>
void check_own_code(Runtime& runtime) {
  const Array wanted = matrix_transpose(sample_array(runtime, {45, 70}, dtype_of<T>));
  const Matrix<T> matrix = wanted.to_matrix<T>();
  const auto expect_same = [&](const Matrix<T>& got) {
    EXPECT_TRUE(is_same_array(Array(got), wanted));
  };
  const cuda::Context context = cuda::ContextPool(runtime).reserve();
  const cuda::Buffer<T> padded(context, 70 * 47 + 1);
  cuda::to_device(context, matrix, padded.data() + 1, 47);
  expect_same(cuda::from_device(context, padded.data() + 1, 70, 45, 47));
  expect_same(cuda::from_device(context, cuda::ReadAccess(context, matrix).data(), 70, 45, 45));
  expect_same(cuda::from_dlpack<T>(context, cuda::to_dlpack(context, matrix)));

  const Index own_rows = job_rank() == job_size() - 1 ? 71 - job_size() : 1;
  const std::vector<T> own = matrix.to_local_rows(own_rows);
  std::array<T, 70 * 45> cells{};
  std::ranges::copy(own, cells.begin());
  expect_same(
      runtime.from_local_rows<T>(own_rows, 45, std::span<const T>(cells.data(), own.size())));

  if (context.on_gpu()) return;
  const auto copy = [](BlockContext& /*context*/, BlockView<T> out, BlockView<const T> in) {
    for (Index row = 0; row < out.rows; ++row) std::copy_n(&in(row, 0), out.cols, &out(row, 0));
  };
  expect_same(map_blocks(copy, matrix));
  expect_same(map_blocks({.cols = 45}, copy, matrix));
}

TEST_P(ArrayTensors, OwnCodeTakesMatricesOfEverySizeOfCell) {
  check_own_code<bool>(rt());
  check_own_code<bfloat16>(rt());
  check_own_code<std::int32_t>(rt());
  check_own_code<std::uint64_t>(rt());
}

}  // namespace
}  // namespace spillway::test
