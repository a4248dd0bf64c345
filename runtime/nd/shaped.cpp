#include "runtime/nd/shaped.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/graph/checks.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime::nd {

using detail::ArrayAccess;

Shaped::Shaped(Handle cells, Dimensions dimensions)
    : matrix(std::move(cells)), axes(std::move(dimensions)) {
  const bool is_empty = std::ranges::count(axes, 0, &Dimension::extent) > 0;
  const bool is_turned = std::exchange(matrix.transposed, false);
  for (Dimension& axis : axes) {
    if (is_turned) std::swap(axis.rows, axis.cols);
    if (is_empty || axis.extent == 1) axis = {axis.extent};
  }
  if (is_empty && matrix.node->layout().cells() > 0)
    matrix = make_constant(engine(), type(), {Cuts(0), Cuts(0)}, 0);
}

Shape extents_of(const Dimensions& axes) {
  Shape extents(axes.size());
  std::ranges::transform(axes, extents.begin(), &Dimension::extent);
  return extents;
}

Index Shaped::size() const { return product_of(shape()); }

Shaped open(std::string_view operation, Array array) {
  std::ignore = matrix_in(operation, array);
  const detail::Frame& frame = ArrayAccess::frame(array);
  return {std::move(ArrayAccess::matrix(array)),
          {frame.axes.begin(), frame.axes.begin() + frame.count}};
}

Array wrap(std::string_view operation, Shaped cells) {
  checked_size(operation, cells.shape());
  Array array;
  ArrayAccess::matrix(array) = std::move(cells.matrix);
  ArrayAccess::frame(array).count = cells.ndim();
  std::ranges::copy(cells.axes, ArrayAccess::frame(array).axes.begin());
  return array;
}

const Handle& matrix_in(std::string_view operation, const Array& array) {
  const Handle& matrix = ArrayAccess::matrix(array);
  if (!matrix.node) throw ArgumentError{fmt::format("{}: the array holds nothing", operation)};
  check_assigned(operation, matrix);
  return matrix;
}

void check_together(std::string_view operation, const Array& first, const Array& other) {
  runtime::check_together(operation, matrix_in(operation, first), matrix_in(operation, other));
}

std::string text_of(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string describe(const Array& array) {
  return fmt::format("a {} {} array", text_of(array.shape()), info_of(array.dtype()).name);
}

Index checked_size(std::string_view operation, const Shape& shape) {
  const auto refuse = [&](std::string_view why) {
    throw ShapeError{fmt::format("{}: the shape {} has {}", operation, text_of(shape), why)};
  };
  if (shape.size() > Array::most_axes) refuse("more than 8 axes");
  // Without its empty axes too, since a reduction can drop those.
  Index cells = 1;
  for (const Index extent : shape) {
    if (extent < 0) refuse("a negative extent");
    if (extent > most_matrix_cells / cells) refuse("more than 2^59 cells");
    cells *= std::max<Index>(extent, 1);
  }
  return product_of(shape);
}

int checked_axis(std::string_view operation, int axis, int ndim) {
  if (axis >= -ndim && axis < ndim) return axis < 0 ? axis + ndim : axis;
  throw ShapeError{fmt::format("{}: there is no axis {} among {}", operation, axis, ndim)};
}

AxisList checked_axes(std::string_view operation, const Axes& axes, int ndim) {
  if (!axes.list) return axes_between(0, ndim);
  AxisList checked;
  for (const int given : *axes.list) {
    const int axis = checked_axis(operation, given, ndim);
    if (std::ranges::count(checked, axis) > 0) {
      throw ShapeError{fmt::format("{}: axis {} is named twice", operation, axis)};
    }
    checked.push_back(axis);
  }
  return checked;
}

void check_ndim_at_least(std::string_view operation, const Array& array, int least) {
  std::ignore = matrix_in(operation, array);
  if (array.ndim() >= least) return;
  throw ShapeError{fmt::format("{}: {} has too few axes; it needs at least {}", operation,
                               describe(array), least)};
}

AxisList axes_between(int first, int end) {
  AxisList axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

AxisList axes_besides(const AxisList& listed, int ndim) {
  AxisList others = axes_between(0, ndim);
  std::erase_if(others, [&](int axis) { return std::ranges::count(listed, axis) > 0; });
  return others;
}

Shape extents_of(const Shape& shape, const AxisList& axes) {
  Shape extents(axes.size());
  std::ranges::transform(axes, extents.begin(), [&](int axis) { return shape[axis]; });
  return extents;
}

Index product_of(const Shape& extents) {
  return std::reduce(extents.begin(), extents.end(), Index{1}, std::multiplies{});
}

std::optional<Shaped> broadcast(Shaped cells, const Shape& shape) {
  if (cells.axes.size() > shape.size()) return std::nullopt;
  cells.axes.insert(cells.axes.begin(), shape.size() - cells.axes.size(), Dimension{});
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (cells.axes[i].extent != 1 && cells.axes[i].extent != shape[i]) return std::nullopt;
    cells.axes[i].extent = shape[i];
  }
  return Shaped(std::move(cells.matrix), std::move(cells.axes));
}

std::optional<Shape> common_shape(const Shape& first, const Shape& second) {
  Shape shape = first;
  if (second.size() > shape.size()) shape.insert(shape.begin(), second.size() - shape.size(), 1);
  auto extent = shape.end() - std::ssize(second);
  for (const Index other : second) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) return std::nullopt;
    ++extent;
  }
  return shape;
}

}  // namespace spillway::runtime::nd
