// The same cells in other places. Permuting, broadcasting, and adding or dropping axes of one cell
// move no data. The rest move each block's when it is needed.
#pragma once

#include <optional>
#include <spillway/array/array.hpp>
#include <vector>

namespace spillway {

/// The same cells in row-major order. One extent may be -1, for whatever the others leave.
[[nodiscard]] SPILLWAY_API Array reshape(Array x, Shape shape);

/// Axis i of the result is axis `order[i]` of `x`.
[[nodiscard]] SPILLWAY_API Array permute_dims(Array x, const std::vector<int>& order);
/// The other axes keep their order.
[[nodiscard]] SPILLWAY_API Array moveaxis(Array x, const Axes& from, const Axes& to);
/// Swaps the last two axes.
[[nodiscard]] SPILLWAY_API Array matrix_transpose(Array x);

/// Inserts axes of one cell, at those places of the result.
[[nodiscard]] SPILLWAY_API Array expand_dims(Array x, const Axes& axes);
/// Drops axes of one cell: by default all such.
[[nodiscard]] SPILLWAY_API Array squeeze(Array x, const Axes& axes = all_axes);

[[nodiscard]] SPILLWAY_API Shape broadcast_shapes(const std::vector<Shape>& shapes);
[[nodiscard]] SPILLWAY_API Array broadcast_to(const Array& x, const Shape& shape);
[[nodiscard]] SPILLWAY_API std::vector<Array> broadcast_arrays(std::vector<Array> arrays);

/// Joins arrays along an axis, in their promoted type. With none, they are flattened first.
/// @throws ArgumentError if there are no parts.
[[nodiscard]] SPILLWAY_API Array concat(std::vector<Array> parts, std::optional<int> axis = 0);
/// Joins arrays of one shape along a new axis.
[[nodiscard]] SPILLWAY_API Array stack(std::vector<Array> parts, int axis = 0);
/// The reverse of `stack`.
[[nodiscard]] SPILLWAY_API std::vector<Array> unstack(const Array& x, int axis = 0);

[[nodiscard]] SPILLWAY_API Array flip(const Array& x, const Axes& axes = all_axes);

/// Moves cells towards the end of each axis, and those that leave it to its start. There is a shift
/// for each axis, or one for all. With no axes named, the cells move in row-major order.
[[nodiscard]] SPILLWAY_API Array roll(Array x, const std::vector<Index>& shifts,
                                      const Axes& axes = all_axes);
[[nodiscard]] SPILLWAY_API Array roll(Array x, Index shift, const Axes& axes = all_axes);

/// All of `x`, so many times along each of the last axes.
[[nodiscard]] SPILLWAY_API Array tile(Array x, const std::vector<Index>& counts);

/// Each position of an axis, or with none each cell, so many times in a row. `counts` is a number,
/// or a vector of integers, for which it waits. @throws ArgumentError for a negative one.
[[nodiscard]] SPILLWAY_API Array repeat(Array x, ArrayOrScalar counts,
                                        std::optional<int> axis = {});

}  // namespace spillway
