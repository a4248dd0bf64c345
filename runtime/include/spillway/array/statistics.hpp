// Norms, quantiles, and reductions that skip NaN, as those of matrices. Integers give `float64`.
#pragma once

#include <spillway/array/array.hpp>
#include <spillway/array/reductions.hpp>
#include <vector>

namespace spillway {

struct NormOptions {
  bool keepdims = false;
  /// Any number. 0 counts the cells that are not zero, and the infinities take the extreme sizes.
  double order = 2;
};
[[nodiscard]] SPILLWAY_API Array vector_norm(Array x, const Axes& axes = all_axes,
                                             const NormOptions& options = {});

struct QuantileOptions {
  bool keepdims = false;
  bool skips_nan = false;
};
/// The result has a new first axis, with a position for each share.
[[nodiscard]] SPILLWAY_API Array quantiles(Array x, const std::vector<double>& shares,
                                           const Axes& axes = all_axes,
                                           const QuantileOptions& options = {});

[[nodiscard]] SPILLWAY_API Array nanmean(Array x, const Axes& axes = all_axes,
                                         const ReduceOptions& options = {});
/// @throws ArgumentError unless `ddof` is whole.
[[nodiscard]] SPILLWAY_API Array nanvar(Array x, const Axes& axes = all_axes,
                                        const SpreadOptions& options = {});
[[nodiscard]] SPILLWAY_API Array nanstddev(Array x, const Axes& axes = all_axes,
                                           const SpreadOptions& options = {});

// These keep integers so.
[[nodiscard]] SPILLWAY_API Array nansum(Array x, const Axes& axes = all_axes,
                                        const TotalOptions& options = {});
[[nodiscard]] SPILLWAY_API Array nanmin(Array x, const Axes& axes = all_axes,
                                        const ReduceOptions& options = {});
[[nodiscard]] SPILLWAY_API Array nanmax(Array x, const Axes& axes = all_axes,
                                        const ReduceOptions& options = {});

}  // namespace spillway
