// For entry points that are written as a program's own expressions would be.
#pragma once

#include <fmt/format.h>

#include <spillway/errors.hpp>
#include <spillway/matrix.hpp>
#include <string_view>

#include "kernels/types/dispatch.hpp"
#include "runtime/graph/build.hpp"

namespace spillway::detail {

/// `compute` takes and gives a real matrix. Halves go by way of `float`.
template <class Compute>
Handle with_real(Handle matrix, const Compute& compute) {
  if (const ElementType type = matrix.node->type(); !kernels::is_working_type(type)) {
    return cast(with_real(cast(std::move(matrix), ElementType::float32), compute), type);
  }
  return kernels::with_real_type(matrix.node->type(), [&]<class T>(T) {
    auto result = compute(Access::wrap<T>(std::move(matrix)));
    return Access::take(result);
  });
}

/// `compute` takes and gives a `Matrix<double>`, and the result has the type of `matrix`.
template <class Compute>
Handle in_double(Handle matrix, const Compute& compute) {
  const ElementType type = matrix.node->type();
  Matrix<double> result =
      compute(Access::wrap<double>(cast(std::move(matrix), ElementType::float64)));
  return cast(Access::take(result), type);
}

/// The cells behind each result of a reduction.
inline Index line_length(const Handle& matrix, Axis axis) {
  return (axis == per_row ? 1 : rows(matrix)) * (axis == per_col ? 1 : cols(matrix));
}

inline bool reduces_no_cells(const Handle& matrix, Axis axis) {
  return line_length(matrix, axis) == 0;
}

/// @throws ShapeError if it has none along that axis.
inline void check_has_cells(std::string_view operation, const Handle& matrix, Axis axis) {
  if (!reduces_no_cells(matrix, axis)) return;
  throw ShapeError{fmt::format("{}: a {} matrix has no cells along that axis", operation,
                               runtime::shape_of(matrix))};
}

}  // namespace spillway::detail
