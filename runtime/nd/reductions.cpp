// An array is reduced as the rows of a matrix that has one for each line.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"
#include "runtime/nd/subscripts.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

using detail::Handle;
using detail::Reduction;

/// What reduces a matrix along an axis.
using Reducer = std::function<Handle(Handle, Axis)>;

Reducer plain(Reduction reduction, Index ddof = 0) {
  return [=](Handle matrix, Axis axis) {
    return detail::reduce(reduction, std::move(matrix), axis, ddof);
  };
}

/// One call's array and axes.
class Reducing {
 public:
  Reducing(const char* name, Array x, const Axes& axes, bool keepdims)
      : name_(name),
        cells_(open(name, std::move(x))),
        axes_(checked_axes(name, axes, cells_.ndim())),
        keepdims_(keepdims) {}

  [[nodiscard]] DType type() const { return cells_.type(); }
  [[nodiscard]] Index count() const { return product_of(extents_of(cells_.shape(), axes_)); }
  void cast(DType type) { cells_.matrix = detail::cast(std::move(cells_.matrix), type); }

  void need_cells() const {
    if (count() > 0) return;
    throw ShapeError{fmt::format("{}: the shape {} has no cells along those axes", name_,
                                 text_of(cells_.shape()))};
  }

  /// For a result that does not depend on the order of the cells.
  [[nodiscard]] Array at_once(const Reducer& reducer) {
    axes_ = in_memory_order(cells_.axes, axes_);
    return in_order(reducer);
  }

  [[nodiscard]] Array in_order(const Reducer& reducer) {
    reduce(reducer, axes_);
    Array result = wrap(name_, std::move(cells_));
    return keepdims_ ? result : squeeze(std::move(result), axes_);
  }

  /// For a reducer that may take its own results. If the axes include a whole side of the matrix,
  /// that goes first and in `running`, which leaves little to regroup.
  [[nodiscard]] Array in_stages(const Reducer& reducer, DType running) {
    for (const auto side : {&Dimension::cols, &Dimension::rows}) {
      AxisList on_side = in_memory_order(cells_.axes, axes_between(0, cells_.ndim()));
      std::erase_if(on_side, [&](int axis) { return cells_.axes[axis].*side == 0; });
      const auto is_reduced = [&](int axis) { return std::ranges::count(axes_, axis) > 0; };
      if (on_side.empty() || !std::ranges::all_of(on_side, is_reduced) || is_whole_matrix() ||
          count() == product_of(extents_of(cells_.shape(), on_side))) {
        continue;
      }
      cast(running);
      reduce(reducer, on_side);
    }
    return at_once(reducer);
  }

 private:
  [[nodiscard]] bool is_whole_matrix() const {
    return count() > 0 && count() == cells_.size() && cells_.axes == without_gaps(cells_.axes);
  }

  void reduce(const Reducer& reducer, const AxisList& axes) {
    const Shape shape = cells_.shape();
    if (cells_.size() > 0 && product_of(extents_of(shape, axes)) == cells_.size()) {
      // One line needs no row of its own.
      Dimensions line;
      for (const int axis : axes) line.push_back(cells_.axes[axis]);
      cells_ = {reducer(in_row_major({std::move(cells_.matrix), line}), Axis::whole),
                Dimensions(shape.size())};
      return;
    }
    Lines lines(std::move(cells_), axes);
    cells_ = lines.with(reducer(lines.take(), per_row));
  }

  const char* name_;
  Shaped cells_;
  AxisList axes_;
  bool keepdims_;
};

Array extreme(const char* name, Reduction reduction, Array x, const Axes& axes, bool keepdims) {
  Reducing reducing(name, std::move(x), axes, keepdims);
  reducing.need_cells();
  return reducing.in_stages(plain(reduction), reducing.type());
}

Array position_of(const char* name, Reduction reduction, Array x, std::optional<int> axis,
                  bool keepdims) {
  Reducing reducing(name, std::move(x), axis ? Axes(*axis) : all_axes, keepdims);
  reducing.need_cells();
  return reducing.in_order(plain(reduction));
}

Array tested(const char* name, Array x, const Axes& axes, bool keepdims, bool wants_all) {
  Reducing reducing(name, std::move(x), axes, keepdims);
  reducing.cast(DType::boolean);
  return reducing.in_stages(
      [=](Handle matrix, Axis axis) {
        return detail::test_cells(std::move(matrix), axis, wants_all);
      },
      DType::boolean);
}

/// The type of a total, to which the cells are cast if the caller has named it.
DType total_type_for(Reducing& reducing, std::optional<DType> named) {
  if (!named) return kernels::total_type(reducing.type());
  std::ignore = kind_of(*named);
  reducing.cast(*named);
  return *named;
}

Array spread(const char* name, Array x, const Axes& axes, const SpreadOptions& options,
             bool takes_root) {
  Reducing reducing(name, std::move(x), axes, options.keepdims);
  if (!(options.ddof >= 0)) {
    throw ArgumentError{fmt::format("{}: ddof is {}; it must not be negative", name, options.ddof)};
  }
  const DType type = real_or_double(reducing.type());
  const auto count = static_cast<double>(reducing.count());
  const double ddof = std::min(options.ddof, count);
  const bool is_whole = ddof == std::floor(ddof);
  reducing.cast(is_whole && !takes_root ? type : DType::float64);
  Array variance = reducing.at_once(plain(Reduction::var, is_whole ? static_cast<Index>(ddof) : 0));
  if (!is_whole) variance = std::move(variance) * (count / (count - ddof));
  return (takes_root ? sqrt(std::move(variance)) : variance).cast(type);
}

Array scanned(const char* name, Reduction reduction, Array x, std::optional<int> axis,
              const ScanOptions& options) {
  std::ignore = matrix_in(name, x);
  if (!axis) x = reshape(std::move(x), {-1});
  const int along = checked_axis(name, axis.value_or(0), x.ndim());
  const DType type = options.type.value_or(kernels::total_type(x.dtype()));
  if (options.type) x = x.cast(type);
  Lines lines(open(name, std::move(x)), {along});
  Array totals = wrap(name, lines.with(detail::scan(reduction, lines.take(), per_row))).cast(type);
  if (!options.include_initial) return totals;
  Shape shape = totals.shape();
  shape[along] = 1;
  Runtime owner = runtime_of(totals);
  return concat({full(owner, shape, reduction == Reduction::prod ? 1 : 0, type), totals}, along);
}

}  // namespace

Array sum(Array x, const Axes& axes, const TotalOptions& options) {
  Reducing reducing("sum", std::move(x), axes, options.keepdims);
  const DType type = total_type_for(reducing, options.type);
  return reducing.in_stages(plain(Reduction::sum), kernels::running_type(type)).cast(type);
}

Array prod(Array x, const Axes& axes, const TotalOptions& options) {
  Reducing reducing("prod", std::move(x), axes, options.keepdims);
  const DType type = total_type_for(reducing, options.type);
  return reducing.at_once(plain(Reduction::prod)).cast(type);
}

Array min(Array x, const Axes& axes, const ReduceOptions& options) {
  return extreme("min", Reduction::min, std::move(x), axes, options.keepdims);
}

Array max(Array x, const Axes& axes, const ReduceOptions& options) {
  return extreme("max", Reduction::max, std::move(x), axes, options.keepdims);
}

Array any(Array x, const Axes& axes, const ReduceOptions& options) {
  return tested("any", std::move(x), axes, options.keepdims, false);
}

Array all_of(Array x, const Axes& axes, const ReduceOptions& options) {
  return tested("all_of", std::move(x), axes, options.keepdims, true);
}

Array count_nonzero(Array x, const Axes& axes, const ReduceOptions& options) {
  Reducing reducing("count_nonzero", std::move(x), axes, options.keepdims);
  reducing.cast(DType::boolean);
  return reducing.in_stages(plain(Reduction::sum), DType::int64);
}

Array argmin(Array x, std::optional<int> axis, const ReduceOptions& options) {
  return position_of("argmin", Reduction::argmin, std::move(x), axis, options.keepdims);
}

Array argmax(Array x, std::optional<int> axis, const ReduceOptions& options) {
  return position_of("argmax", Reduction::argmax, std::move(x), axis, options.keepdims);
}

Array mean(Array x, const Axes& axes, const ReduceOptions& options) {
  Reducing reducing("mean", std::move(x), axes, options.keepdims);
  const DType type = real_or_double(reducing.type());
  reducing.cast(type);
  return reducing.in_stages(plain(Reduction::mean), DType::float64).cast(type);
}

Array var(Array x, const Axes& axes, const SpreadOptions& options) {
  return spread("var", std::move(x), axes, options, false);
}

Array stddev(Array x, const Axes& axes, const SpreadOptions& options) {
  return spread("stddev", std::move(x), axes, options, true);
}

Array logsumexp(Array x, const Axes& axes, const ReduceOptions& options) {
  Reducing reducing("logsumexp", std::move(x), axes, options.keepdims);
  reducing.cast(real_or_double(reducing.type()));
  return reducing.at_once(detail::logsumexp);
}

Array softmax(Array x, int axis) {
  Shaped cells = open("softmax", std::move(x));
  const int along = checked_axis("softmax", axis, cells.ndim());
  const DType type = real_or_double(cells.type());
  Lines lines(std::move(cells), {along});
  return wrap("softmax", lines.with(detail::softmax(detail::cast(lines.take(), type))));
}

Array cumsum(Array x, std::optional<int> axis, const ScanOptions& options) {
  return scanned("cumsum", Reduction::sum, std::move(x), axis, options);
}

Array cumprod(Array x, std::optional<int> axis, const ScanOptions& options) {
  return scanned("cumprod", Reduction::prod, std::move(x), axis, options);
}

Array diff(Array x, int axis, const DiffOptions& options) {
  std::ignore = matrix_in("diff", x);
  const int along = checked_axis("diff", axis, x.ndim());
  if (options.times < 0) {
    throw ArgumentError{fmt::format("diff: times is {}; it must not be negative", options.times)};
  }
  Shape edge = x.shape();
  edge[along] = 1;
  std::vector<Array> parts;
  const auto add = [&](const std::optional<Array>& part) {
    if (!part) return;
    check_together("diff", x, *part);
    parts.push_back(part->ndim() == 0 ? broadcast_to(*part, edge) : *part);
    Shape others = parts.back().shape();
    if (others.size() == edge.size()) others[along] = 1;
    if (others == edge) return;
    throw ShapeError{fmt::format("diff: {} cannot be joined to {} along axis {}", describe(*part),
                                 describe(x), along)};
  };
  add(options.prepend);
  add(options.append);
  parts.insert(parts.begin() + (options.prepend ? 1 : 0), std::move(x));
  Array cells = parts.size() == 1 ? std::move(parts[0]) : concat(std::move(parts), along);
  for (Index i = 0; i < options.times && cells.extent(along) > 0; ++i) {
    Array later = cells[on_axis(along, Slice{.start = 1})];
    Array earlier = cells[on_axis(along, Slice{.stop = -1})];
    cells = cells.dtype() == DType::boolean ? std::move(later) ^ std::move(earlier)
                                            : std::move(later) - std::move(earlier);
  }
  return cells;
}

}  // namespace spillway
