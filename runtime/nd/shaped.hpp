// Arrays as the code in this folder handles them: a matrix, and how each axis moves through it.
#pragma once

#include <optional>
#include <spillway/array.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/build.hpp"

namespace spillway::runtime::nd {

using detail::Dimension;
using Dimensions = std::vector<Dimension>;
/// Numbers of axes, none of them negative.
using AxisList = std::vector<int>;

[[nodiscard]] inline bool is_broadcast(const Dimension& axis) {
  return axis.extent > 1 && axis.rows == 0 && axis.cols == 0;
}
[[nodiscard]] Shape extents_of(const Dimensions& axes);

/// The first cell is the matrix's first, and the last its last. Along each side of the matrix, an
/// axis's step is longer than all the shorter ones reach. Up to a quarter of the matrix may lie in
/// gaps between the array's cells, and hold anything: that keeps the shifted slices of a grid
/// slices of one matrix, which fuse. It may have any number of axes.
struct Shaped {
  /// Takes a transposed matrix the other way up, and clears steps that are never taken.
  Shaped(Handle cells, Dimensions dimensions);

  [[nodiscard]] int ndim() const { return static_cast<int>(axes.size()); }
  [[nodiscard]] Shape shape() const { return extents_of(axes); }
  [[nodiscard]] Index size() const;
  [[nodiscard]] ElementType type() const { return matrix.node->type(); }
  [[nodiscard]] const EnginePtr& engine() const { return matrix.node->engine(); }

  Handle matrix;  ///< Dense.
  Dimensions axes;
};

/// @throws ArgumentError if the array holds nothing.
[[nodiscard]] Shaped open(std::string_view operation, Array array);
/// @throws ShapeError if it has too many axes or cells.
[[nodiscard]] Array wrap(std::string_view operation, Shaped cells);
/// It keeps the array's runtime.
[[nodiscard]] const Handle& matrix_in(std::string_view operation, const Array& array);
/// @throws ArgumentError if either holds nothing, or they belong to different runtimes.
void check_together(std::string_view operation, const Array& first, const Array& other);

/// Such as "(2, 3)" and "(5,)".
[[nodiscard]] std::string text_of(const Shape& shape);
/// Such as "a (2, 3) float32 array".
[[nodiscard]] std::string describe(const Array& array);

/// Its cells. @throws ShapeError for a negative extent, or too many axes or cells.
Index checked_size(std::string_view operation, const Shape& shape);
/// @throws ShapeError unless an array with `ndim` axes has it.
[[nodiscard]] int checked_axis(std::string_view operation, int axis, int ndim);
/// In the order given. @throws ShapeError also for one that is given twice.
[[nodiscard]] AxisList checked_axes(std::string_view operation, const Axes& axes, int ndim);
/// @throws ShapeError if it has fewer axes.
void check_ndim_at_least(std::string_view operation, const Array& array, int least);

/// From `first` up to `end`.
[[nodiscard]] AxisList axes_between(int first, int end);
/// Those of so many that are not listed, in order.
[[nodiscard]] AxisList axes_besides(const AxisList& listed, int ndim);
[[nodiscard]] Shape extents_of(const Shape& shape, const AxisList& axes);
[[nodiscard]] Index product_of(const Shape& extents);

/// With as many axes as `shape`, or nothing if it cannot be broadcast to that.
[[nodiscard]] std::optional<Shaped> broadcast(Shaped cells, const Shape& shape);
/// Null if they do not broadcast.
[[nodiscard]] std::optional<Shape> common_shape(const Shape& first, const Shape& second);

}  // namespace spillway::runtime::nd

struct spillway::detail::ArrayAccess {
  static Handle& matrix(Array& array) { return array.matrix_; }
  static const Handle& matrix(const Array& array) { return array.matrix_; }
  static Frame& frame(Array& array) { return array.frame_; }
};
