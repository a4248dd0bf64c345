// Between arrays and matrices. A frame says where in a matrix each cell of an array is to lie. An
// array that lies so already gives its own matrix, and any other is regrouped when it is needed.
#pragma once

#include <optional>

#include "runtime/nd/shaped.hpp"
#include "runtime/ops/array/lattice.hpp"

namespace spillway::runtime::nd {

/// With no gaps: `rows` run down the matrix in row-major order, and `cols` across it. They are all
/// the axes between them.
[[nodiscard]] Dimensions frame_of(const Shape& shape, const AxisList& rows, const AxisList& cols);
/// That of a new array: its last axis of several cells runs across, unless there is no other. The
/// rest together then give rows enough for all devices, and a row is what kernels reduce best.
[[nodiscard]] Dimensions usual_frame(const Shape& shape);
/// The same sides and order, with no gaps. Broadcast axes become the outermost rows.
[[nodiscard]] Dimensions without_gaps(const Dimensions& axes);
/// Those of the matrix that a frame spans.
[[nodiscard]] array::Move sides_of(const Dimensions& frame);
/// Whether so few cells lie in its gaps that they may as well be computed too.
[[nodiscard]] bool has_narrow_gaps(const Dimensions& frame);
/// The axes in the order in which they lie in memory, the outermost first.
[[nodiscard]] AxisList in_memory_order(const Dimensions& axes, AxisList listed);

/// The frame without any side along which the array is only broadcast.
[[nodiscard]] Dimensions needed_part(const Dimensions& cells, Dimensions frame);
/// The array's own matrix, if it lies in that frame. A side along which it is broadcast has 1 cell.
[[nodiscard]] std::optional<Handle> view_in(const Shaped& cells, const Dimensions& frame);
/// The same for any array, provided that the frame has no gaps or the array lies in it.
[[nodiscard]] Handle placed_in(Shaped cells, const Dimensions& frame);
/// The same with all its cells, broadcast or not.
[[nodiscard]] Handle spread_in(Shaped cells, const Dimensions& frame);
/// The cells of `cells`, from `corner` on, as those of a frame. Steps may be negative.
[[nodiscard]] array::Lattice lattice_between(const Dimensions& cells, const Dimensions& frame,
                                             array::Move corner = {});

[[nodiscard]] Handle to_matrix(Shaped cells, const AxisList& rows, const AxisList& cols);
[[nodiscard]] Shaped from_matrix(Handle matrix, const Shape& shape, const AxisList& rows,
                                 const AxisList& cols);
/// A matrix whose cells in row-major order are the array's. Its extents are whichever move least.
[[nodiscard]] Handle in_row_major(Shaped cells);
/// A column of them.
[[nodiscard]] Handle to_column(Shaped cells);
/// The array whose cells are those of a matrix in row-major order.
[[nodiscard]] Shaped from_row_major(Handle matrix, const Shape& shape);

/// Any number of axes. The extents have been checked.
[[nodiscard]] Shaped reshaped(Shaped cells, const Shape& shape);

/// An array as a matrix with a row for each of its lines along some axes.
class Lines {
 public:
  /// Within a line, cells are in the row-major order of `along`.
  Lines(Shaped cells, AxisList along);

  /// The matrix, once. It may have rows that stand for nothing.
  [[nodiscard]] Handle take() { return std::move(matrix_); }
  /// From a matrix with the same rows. They lie along the first of those axes, and the others get 1
  /// cell.
  [[nodiscard]] Shaped with(Handle lines) const;

 private:
  Handle matrix_;
  AxisList along_;
  Dimensions frame_;
};

}  // namespace spillway::runtime::nd
