#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

using Summary = std::function<detail::Handle(detail::Handle, Axis)>;

/// `summary` gives `count` real numbers for each line, which become the result's first axis.
Shaped summarised(const char* name, Array x, const Axes& axes, bool keepdims, Index count,
                  const Summary& summary) {
  Shaped cells = open(name, std::move(x));
  AxisList along = in_memory_order(cells.axes, checked_axes(name, axes, cells.ndim()));
  const DType type = real_or_double(cells.type());
  cells.matrix = detail::cast(std::move(cells.matrix), kernels::arithmetic_type(type));
  const Shape shape = cells.shape();
  if (product_of(extents_of(shape, axes_besides(along, cells.ndim()))) == 1) {
    // One line needs no row of its own.
    Dimensions line;
    for (const int axis : along) line.push_back(cells.axes[axis]);
    Dimensions frame(shape.size() + 1);
    frame[0] = {count, 1, 0};
    cells = {summary(in_row_major({std::move(cells.matrix), line}), Axis::whole), frame};
  } else {
    cells.axes.insert(cells.axes.begin(), Dimension{});
    AxisList with_new{0};
    for (const int axis : along) with_new.push_back(axis + 1);
    Lines lines(std::move(cells), with_new);
    cells = lines.with(summary(lines.take(), per_row));
  }
  std::ranges::sort(along, std::greater{});
  for (const int axis : along) {
    if (!keepdims) cells.axes.erase(cells.axes.begin() + axis + 1);
  }
  return {detail::cast(std::move(cells.matrix), type), std::move(cells.axes)};
}

/// The same for one number.
Array summarised(const char* name, Array x, const Axes& axes, bool keepdims,
                 const Summary& summary) {
  Shaped cells = summarised(name, std::move(x), axes, keepdims, 1, summary);
  cells.axes.erase(cells.axes.begin());
  return wrap(name, std::move(cells));
}

bool may_hold_nan(const char* name, const Array& x) {
  return kernels::is_real_type(matrix_in(name, x).node->type());
}

Array spread_of_numbers(const char* name, Array x, const Axes& axes, const SpreadOptions& options,
                        bool takes_root) {
  if (options.ddof < 0 || options.ddof >= 0x1p62 || options.ddof != std::floor(options.ddof)) {
    throw ArgumentError{
        fmt::format("{}: ddof is {}; it must be whole and not negative", name, options.ddof)};
  }
  return summarised(
      name, std::move(x), axes, options.keepdims, [&](detail::Handle lines, Axis axis) {
        return detail::nanvar(std::move(lines), axis, static_cast<Index>(options.ddof), takes_root);
      });
}

Array extreme_number(const char* name, Array x, const Axes& axes, const ReduceOptions& options,
                     bool highest) {
  if (!may_hold_nan(name, x)) {
    return highest ? max(std::move(x), axes, options) : min(std::move(x), axes, options);
  }
  return summarised(name, std::move(x), axes, options.keepdims,
                    [&](detail::Handle lines, Axis axis) {
                      return detail::nanextreme(std::move(lines), axis, highest);
                    });
}

}  // namespace

Array vector_norm(Array x, const Axes& axes, const NormOptions& options) {
  const auto [keepdims, order] = options;
  const DType type = real_or_double(matrix_in("vector_norm", x).node->type());
  if (std::isnan(order)) throw ArgumentError{"vector_norm: the order is NaN"};
  if (order == 1 || order == 2 || order == INFINITY) {
    return summarised("vector_norm", std::move(x), axes, keepdims,
                      [&](detail::Handle lines, Axis axis) {
                        return detail::norm(std::move(lines), axis, options.order);
                      });
  }
  if (order == 0) return count_nonzero(std::move(x), axes, {keepdims}).cast(type);
  const Array sizes = abs(x.cast(DType::float64));
  if (order == -INFINITY) return min(sizes, axes, {keepdims}).cast(type);
  // In units of the size with the highest power, no power overflows.
  Array unit = ones_like(sum(sizes, axes, {.keepdims = true}));
  if (sizes.size() > 0) {
    const Array leading = order > 0 ? max(sizes, axes, {true}) : min(sizes, axes, {true});
    unit = where(is_finite(leading) & (leading > 0), leading, 1);
  }
  const Array norms =
      unit * pow(sum(pow(sizes / unit, order), axes, {.keepdims = true}), 1 / order);
  return (keepdims ? norms : squeeze(norms, checked_axes("vector_norm", axes, x.ndim())))
      .cast(type);
}

Array quantiles(Array x, const std::vector<double>& shares, const Axes& axes,
                const QuantileOptions& options) {
  return wrap("quantiles",
              summarised("quantiles", std::move(x), axes, options.keepdims, std::ssize(shares),
                         [&](const detail::Handle& lines, Axis axis) {
                           return (options.skips_nan ? detail::nanquantile : detail::quantile)(
                               lines, shares, axis);
                         }));
}

Array nanmean(Array x, const Axes& axes, const ReduceOptions& options) {
  return summarised("nanmean", std::move(x), axes, options.keepdims, detail::nanmean);
}

Array nanvar(Array x, const Axes& axes, const SpreadOptions& options) {
  return spread_of_numbers("nanvar", std::move(x), axes, options, false);
}

Array nanstddev(Array x, const Axes& axes, const SpreadOptions& options) {
  return spread_of_numbers("nanstddev", std::move(x), axes, options, true);
}

Array nansum(Array x, const Axes& axes, const TotalOptions& options) {
  if (may_hold_nan("nansum", x)) x = where(is_nan(x), 0, x);
  return sum(std::move(x), axes, options);
}

Array nanmin(Array x, const Axes& axes, const ReduceOptions& options) {
  return extreme_number("nanmin", std::move(x), axes, options, false);
}

Array nanmax(Array x, const Axes& axes, const ReduceOptions& options) {
  return extreme_number("nanmax", std::move(x), axes, options, true);
}

}  // namespace spillway
