// Arrays for the tests of files, checkpoints, streams and tensors.
#pragma once

#include <gmock/gmock.h>

#include <array>
#include <spillway/array.hpp>
#include <string>
#include <vector>

#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/shared_folder.hpp"

namespace spillway::test {

#define SPILLWAY_TYPE(name, ...) DType::name,
inline constexpr std::array every_dtype{SPILLWAY_ELEMENT_TYPES(SPILLWAY_TYPE)};
#undef SPILLWAY_TYPE

/// With tiny blocks the last four are a long column, row panels, tiles, and a row of many blocks.
inline const std::vector<Shape> sample_shapes{
    {},     {0},        {3, 0, 2},     {1, 1},   {2, 1, 3, 1}, {2, 2, 2, 2, 2, 2, 2, 3},
    {2500}, {7, 31, 9}, {5, 9, 1, 70}, {2, 1500}};

inline std::string cell_bytes_of(const Array& array) {
  std::string bytes(array.size() * info_of(array.dtype()).size_bytes, '\0');
  array.copy_bytes_to(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

/// Stored cells that use all of their bytes, and are no NaN.
inline Array sample_array(Runtime& runtime, const Shape& shape, DType type) {
  std::vector<std::byte> bytes(zeros(runtime, shape).size() * info_of(type).size_bytes);
  const unsigned mask = type == DType::boolean                  ? 1
                        : info_of(type).kind == DTypeKind::real ? 0xBF
                                                                : 0xFF;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::byte>((i + 1) * 0x9E3779B1U >> 13U & mask);
  }
  return from_bytes(runtime, shape, type, bytes);
}

/// Those that lie in their matrices in other ways than new ones do.
inline std::vector<Array> sample_views(Runtime& runtime, DType type) {
  const Array a = sample_array(runtime, {12, 20, 18}, type);
  const Slice inner{1, -1};
  return {permute_dims(a, {2, 0, 1}),
          permute_dims(a, {1, 0, 2}),
          a[{inner, inner, inner}],
          a[{Slice{.step = -2}, all, Slice{.step = 3}}],
          a[{all, all, 4}],
          matrix_transpose(a[3]),
          matrix_transpose(reshape(a, {60, 72})),
          a[{1, 2, 3}],
          broadcast_to(a[{0, 0}], {40, 18}),
          broadcast_to(a[{all, Slice{0, 1}}], {2, 12, 5, 18}),
          reshape(a, {12, 360}),
          a[{all, Slice{0, 0}}]};
}

inline testing::AssertionResult is_same_array(const Array& got, const Array& wanted) {
  const bool is_alike = got.shape() == wanted.shape() && got.dtype() == wanted.dtype();
  if (is_alike && cell_bytes_of(got) == cell_bytes_of(wanted)) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "got " << testing::PrintToString(got) << ", unlike " << testing::PrintToString(wanted);
}

/// Every type in a shape or two, every shape in two types, and the views.
inline std::vector<Array> sample_arrays(Runtime& runtime) {
  std::vector<Array> arrays = sample_views(runtime, DType::int16);
  for (const DType type : every_dtype) arrays.push_back(sample_array(runtime, {3, 50, 11}, type));
  for (const Shape& shape : sample_shapes) {
    for (const DType type : {DType::uint8, DType::float64}) {
      arrays.push_back(sample_array(runtime, shape, type));
    }
  }
  return arrays;
}

}  // namespace spillway::test
