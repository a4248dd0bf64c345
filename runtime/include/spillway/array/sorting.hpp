// Sorting, and what rests on it. The order is that of matrices: NaN is above any number.
#pragma once

#include <spillway/array/array.hpp>
#include <spillway/sorting.hpp>

namespace spillway {

struct SortOptions {
  bool descending = false;
};

[[nodiscard]] SPILLWAY_API Array sort(Array x, int axis = -1, const SortOptions& options = {});
/// Equal cells keep their order, also when descending.
[[nodiscard]] SPILLWAY_API Array argsort(Array x, int axis = -1, const SortOptions& options = {});

/// As for matrices. `sorted` has one axis, and the result the shape of `cells`.
[[nodiscard]] SPILLWAY_API Array searchsorted(const Array& sorted, ArrayOrScalar cells,
                                              SearchSide side = SearchSide::left);

/// Whether each of `cells` equals any of `candidates`.
[[nodiscard]] SPILLWAY_API Array isin(ArrayOrScalar cells, ArrayOrScalar candidates);

struct UniqueArrays {
  Array values;   ///< Ascending.
  Array counts;   ///< How often each occurs.
  Array inverse;  ///< For each cell, its position in `values`. It is left pending.
  Array indices;  ///< Where each first occurs, in row-major order, if that was asked for.
};

struct UniqueOptions {
  bool equal_nan = true;  ///< All NaNs are one value, as in NumPy. The Array API keeps each apart.
  bool with_indices = false;
};

/// The distinct cells. It waits for their number.
[[nodiscard]] SPILLWAY_API UniqueArrays unique(const Array& x, const UniqueOptions& options = {});

}  // namespace spillway
