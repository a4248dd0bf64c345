// Reductions over any axes, and running ones along one. They treat NaN, ties and empty lines as
// those of matrices do, and accumulate in `double` or in 64-bit integers.
#pragma once

#include <optional>
#include <spillway/array/array.hpp>

namespace spillway {

struct ReduceOptions {
  bool keepdims = false;  ///< The reduced axes stay, with one cell each.
};

struct TotalOptions {
  bool keepdims = false;
  /// To which the cells and the result are cast. By default reals keep theirs, unsigned integers
  /// give `uint64`, and the rest `int64`.
  std::optional<DType> type{};
};
[[nodiscard]] SPILLWAY_API Array sum(Array x, const Axes& axes = all_axes,
                                     const TotalOptions& options = {});
[[nodiscard]] SPILLWAY_API Array prod(Array x, const Axes& axes = all_axes,
                                      const TotalOptions& options = {});

[[nodiscard]] SPILLWAY_API Array min(Array x, const Axes& axes = all_axes,
                                     const ReduceOptions& options = {});
[[nodiscard]] SPILLWAY_API Array max(Array x, const Axes& axes = all_axes,
                                     const ReduceOptions& options = {});
[[nodiscard]] SPILLWAY_API Array any(Array x, const Axes& axes = all_axes,
                                     const ReduceOptions& options = {});
[[nodiscard]] SPILLWAY_API Array all_of(Array x, const Axes& axes = all_axes,
                                        const ReduceOptions& options = {});
[[nodiscard]] SPILLWAY_API Array count_nonzero(Array x, const Axes& axes = all_axes,
                                               const ReduceOptions& options = {});

/// With no axis, the position is in row-major order.
[[nodiscard]] SPILLWAY_API Array argmin(Array x, std::optional<int> axis = {},
                                        const ReduceOptions& options = {});
[[nodiscard]] SPILLWAY_API Array argmax(Array x, std::optional<int> axis = {},
                                        const ReduceOptions& options = {});

struct SpreadOptions {
  bool keepdims = false;
  double ddof = 0;  ///< Taken off the count of cells, in the divisor.
};

// For integers, these give `float64`.
[[nodiscard]] SPILLWAY_API Array mean(Array x, const Axes& axes = all_axes,
                                      const ReduceOptions& options = {});
[[nodiscard]] SPILLWAY_API Array var(Array x, const Axes& axes = all_axes,
                                     const SpreadOptions& options = {});
[[nodiscard]] SPILLWAY_API Array stddev(Array x, const Axes& axes = all_axes,
                                        const SpreadOptions& options = {});
[[nodiscard]] SPILLWAY_API Array logsumexp(Array x, const Axes& axes = all_axes,
                                           const ReduceOptions& options = {});
/// Exponentials, scaled to add up to 1 along an axis.
[[nodiscard]] SPILLWAY_API Array softmax(Array x, int axis = -1);

struct ScanOptions {
  bool include_initial = false;  ///< Each line starts with the total of no cells.
  std::optional<DType> type{};   ///< As in `TotalOptions`.
};
/// With no axis, `x` is flattened.
[[nodiscard]] SPILLWAY_API Array cumsum(Array x, std::optional<int> axis = {},
                                        const ScanOptions& options = {});
[[nodiscard]] SPILLWAY_API Array cumprod(Array x, std::optional<int> axis = {},
                                         const ScanOptions& options = {});

struct DiffOptions {
  Index times = 1;
  std::optional<Array> prepend{}, append{};  ///< Joined to `x` first.
};
/// Each cell less the one before it. For a mask, whether the two differ.
[[nodiscard]] SPILLWAY_API Array diff(Array x, int axis = -1, const DiffOptions& options = {});

}  // namespace spillway
