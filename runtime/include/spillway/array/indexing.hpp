// Choosing cells by their positions, and finding positions. See also `Array::operator[]`, whose
// errors these have. All wait for the positions.
#pragma once

#include <optional>
#include <spillway/array/array.hpp>
#include <vector>

namespace spillway {

/// Those positions of an axis, which `positions`' own axes replace. With none, `x` is flattened.
[[nodiscard]] SPILLWAY_API Array take(Array x, Array positions, std::optional<int> axis = {});

/// For each line along an axis, its own positions, as `argsort` gives them. Along the other axes
/// the two are broadcast.
[[nodiscard]] SPILLWAY_API Array take_along_axis(const Array& x, const Array& positions,
                                                 int axis = -1);

/// For each axis, the positions of the cells that are not zero, in row-major order.
[[nodiscard]] SPILLWAY_API std::vector<Array> nonzero(const Array& x);

}  // namespace spillway
