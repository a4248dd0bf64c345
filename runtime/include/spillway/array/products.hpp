// Products of arrays, in their promoted type. Sums of 16-bit reals run in `float`, integers wrap
// around, and for masks a sum is "or".
#pragma once

#include <spillway/array/array.hpp>

namespace spillway {

/// Of the matrices in the last two axes. The axes before those are broadcast. An array of one axis
/// is a row on the left and a column on the right, which the result then lacks.
[[nodiscard]] SPILLWAY_API Array matmul(Array left, Array right);

/// Sums over each listed axis of `left` together with its partner in `right`. The result has the
/// other axes of both.
[[nodiscard]] SPILLWAY_API Array tensordot(Array left, Array right, const Axes& left_axes,
                                           const Axes& right_axes);
/// Over the last `count` axes of `left`, and the first of `right`.
[[nodiscard]] SPILLWAY_API Array tensordot(Array left, Array right, int count = 2);

// These take the vectors along an axis of each operand, and broadcast the other axes.
[[nodiscard]] SPILLWAY_API Array vecdot(Array left, Array right, int axis = -1);
[[nodiscard]] SPILLWAY_API Array cross(Array left, Array right, int axis = -1);

/// Each cell of `left` times each of `right`, as a matrix.
[[nodiscard]] SPILLWAY_API Array outer(Array left, Array right);

/// By repeated squaring. A negative power is that of the inverse.
[[nodiscard]] SPILLWAY_API Array matrix_power(Array squares, Index power);

}  // namespace spillway
