// The operations that only rearrange axes or repeat cells.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

Array permuted(const char* operation, Array x, const AxisList& order) {
  Shaped cells = open(operation, std::move(x));
  Dimensions axes;
  for (const int axis : order) axes.push_back(cells.axes[axis]);
  return wrap(operation, {std::move(cells.matrix), std::move(axes)});
}

/// Axis i is joined with a broadcast one of `counts[i]` cells, which lies outside it or inside.
Array repeated(const char* operation, Shaped cells, const Shape& counts, bool is_outside) {
  Shape shape = cells.shape();
  Dimensions axes;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (counts[i] < 0) {
      throw ArgumentError{
          fmt::format("{}: a count is {}; it must not be negative", operation, counts[i])};
    }
    if (__builtin_mul_overflow(shape[i], counts[i], &shape[i])) shape[i] = all.end;
    axes.push_back(cells.axes[i]);
    axes.insert(is_outside ? axes.end() - 1 : axes.end(), {counts[i]});
  }
  checked_size(operation, shape);
  return wrap(operation, reshaped({std::move(cells.matrix), axes}, shape));
}

}  // namespace

Array reshape(Array x, Shape shape) {
  std::ignore = matrix_in("reshape", x);
  const Shape given = shape;
  if (const auto open_end = std::ranges::find(shape, -1); open_end != shape.end()) {
    *open_end = 1;
    const Index others = checked_size("reshape", shape);
    *open_end = others > 0 ? x.size() / others : -1;
  }
  if (std::ranges::count(shape, -1) > 0 || checked_size("reshape", shape) != x.size()) {
    throw ShapeError{fmt::format("reshape: the {} cells of {} do not make the shape {}", x.size(),
                                 describe(x), text_of(given))};
  }
  return wrap("reshape", reshaped(open("reshape", std::move(x)), shape));
}

Array permute_dims(Array x, const std::vector<int>& order) {
  std::ignore = matrix_in("permute_dims", x);
  if (std::ssize(order) != x.ndim()) {
    throw ShapeError{fmt::format("permute_dims: {} has {} axes, but the order names {}",
                                 describe(x), x.ndim(), order.size())};
  }
  const AxisList axes = checked_axes("permute_dims", order, x.ndim());
  return permuted("permute_dims", std::move(x), axes);
}

Array moveaxis(Array x, const Axes& from, const Axes& to) {
  std::ignore = matrix_in("moveaxis", x);
  const AxisList moved = checked_axes("moveaxis", from, x.ndim());
  const AxisList places = checked_axes("moveaxis", to, x.ndim());
  if (moved.size() != places.size()) {
    throw ShapeError{
        fmt::format("moveaxis: {} axes cannot go to {} places", moved.size(), places.size())};
  }
  AxisList order(x.ndim());
  for (std::size_t i = 0; i < moved.size(); ++i) order[places[i]] = moved[i];
  const AxisList others = axes_besides(moved, x.ndim());
  for (auto other = others.begin(); const int place : axes_besides(places, x.ndim())) {
    order[place] = *other++;
  }
  return permuted("moveaxis", std::move(x), order);
}

Array matrix_transpose(Array x) {
  check_ndim_at_least("matrix_transpose", x, 2);
  return moveaxis(std::move(x), -1, -2);
}

Array expand_dims(Array x, const Axes& axes) {
  Shaped cells = open("expand_dims", std::move(x));
  if (!axes.list) throw ArgumentError{"expand_dims: name the places of the new axes"};
  AxisList places =
      checked_axes("expand_dims", axes, cells.ndim() + static_cast<int>(axes.list->size()));
  std::ranges::sort(places);
  for (const int place : places) cells.axes.insert(cells.axes.begin() + place, Dimension{});
  return wrap("expand_dims", std::move(cells));
}

Array squeeze(Array x, const Axes& axes) {
  std::ignore = matrix_in("squeeze", x);
  AxisList dropped;
  for (const int axis : checked_axes("squeeze", axes, x.ndim())) {
    if (x.extent(axis) == 1) {
      dropped.push_back(axis);
    } else if (axes.list) {
      throw ShapeError{fmt::format("squeeze: axis {} of {} has not one cell", axis, describe(x))};
    }
  }
  const AxisList kept = axes_besides(dropped, x.ndim());
  return permuted("squeeze", std::move(x), kept);
}

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    checked_size("broadcast", shape);
    const std::optional<Shape> both = common_shape(common, shape);
    if (!both) {
      throw ShapeError{fmt::format("broadcast: the shapes {} and {} do not broadcast",
                                   text_of(common), text_of(shape))};
    }
    common = *both;
  }
  checked_size("broadcast", common);
  return common;
}

Array broadcast_to(const Array& x, const Shape& shape) {
  checked_size("broadcast_to", shape);
  std::optional<Shaped> cells = broadcast(open("broadcast_to", x), shape);
  if (cells) return wrap("broadcast_to", std::move(*cells));
  throw ShapeError{fmt::format("broadcast_to: {} does not broadcast to the shape {}", describe(x),
                               text_of(shape))};
}

std::vector<Array> broadcast_arrays(std::vector<Array> arrays) {
  std::vector<Shape> shapes(arrays.size());
  std::ranges::transform(arrays, shapes.begin(), &Array::shape);
  const Shape shape = broadcast_shapes(shapes);
  for (Array& array : arrays) array = broadcast_to(array, shape);
  return arrays;
}

Array flip(const Array& x, const Axes& axes) {
  std::ignore = matrix_in("flip", x);
  std::vector<Subscript> subscripts(x.ndim(), all);
  for (const int axis : checked_axes("flip", axes, x.ndim())) subscripts[axis] = Slice{.step = -1};
  return x[subscripts];
}

Array tile(Array x, const std::vector<Index>& counts) {
  Shaped cells = open("tile", std::move(x));
  Shape each = counts;
  const std::size_t ndim = std::max(each.size(), cells.axes.size());
  each.insert(each.begin(), ndim - each.size(), 1);
  cells.axes.insert(cells.axes.begin(), ndim - cells.axes.size(), Dimension{});
  return repeated("tile", std::move(cells), each, true);
}

Array repeat(Array x, ArrayOrScalar counts, std::optional<int> axis) {
  std::ignore = leading_array("repeat", x, counts);
  if (!axis) x = reshape(std::move(x), {-1});
  const int along = checked_axis("repeat", axis.value_or(0), x.ndim());
  if (!is_integer(counts.number ? own_type(*counts.number) : counts.array.dtype())) {
    throw ArgumentError{fmt::format("repeat: the counts are {}, not integers", describe(counts))};
  }
  if (counts.number || (counts.array.size() == 1 && counts.array.ndim() <= 1)) {
    Shape each(x.ndim(), 1);
    each[along] = counts.number
                      ? static_cast<Index>(checked_bits("repeat", *counts.number, DType::int64))
                      : counts.array.cast(DType::int64).item<Index>();
    return repeated("repeat", open("repeat", std::move(x)), each, false);
  }
  if (counts.array.shape() != Shape{x.extent(along)}) {
    throw ShapeError{fmt::format("repeat: axis {} of {} needs as many counts, not {}", along,
                                 describe(x), describe(counts))};
  }
  if (x.extent(along) == 0) return x;
  const Array each = counts.array.cast(DType::int64);
  const Array least = min(each);
  const Array rough_total = sum(each.cast(DType::float64));
  const Array ends = cumsum(each);
  eval(least, rough_total);
  if (least.item<Index>() < 0) {
    throw ArgumentError{
        fmt::format("repeat: a count is {}; it must not be negative", least.item<Index>())};
  }
  if (rough_total.item<double>() > static_cast<double>(runtime::most_matrix_cells)) {
    throw ShapeError{"repeat: the counts add up to more than 2^59"};
  }
  Runtime owner = runtime_of(x);
  const Array places = arange(owner, ends[-1].item<Index>());
  return take(std::move(x), searchsorted(ends, places, SearchSide::right), along);
}

}  // namespace spillway
