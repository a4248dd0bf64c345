// The operations that put arrays together, or take them apart.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"
#include "runtime/nd/mapping.hpp"
#include "runtime/nd/subscripts.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

void check_parts(const char* operation, const std::vector<Array>& parts) {
  if (parts.empty()) throw ArgumentError{fmt::format("{}: there are no parts", operation)};
  for (const Array& part : parts) check_together(operation, parts[0], part);
}

/// @throws ShapeError unless all have the first one's extents, except along `free_axis`.
void check_alike(const char* operation, const std::vector<Array>& parts,
                 std::optional<int> free_axis) {
  for (std::size_t i = 1; i < parts.size(); ++i) {
    Shape shape = parts[i].shape();
    if (free_axis && *free_axis < parts[i].ndim()) shape[*free_axis] = parts[0].extent(*free_axis);
    if (shape == parts[0].shape()) continue;
    throw ShapeError{fmt::format("{}: part {} is {}, but part 0 is {}", operation, i,
                                 describe(parts[i]), describe(parts[0]))};
  }
}

/// The parts stay in row-major order: they lie side by side, unless nothing is outside the axis.
Array joined(const char* operation, std::vector<Array> parts, int axis) {
  Shape shape = parts[0].shape();
  // Reals go first, so that the order does not matter: `float16` holds `int8` and `uint8`, but not
  // the `int16` to which those two promote.
  DType type = DType::boolean;
  for (const Array& part : parts) {
    if (kernels::is_real_type(part.dtype())) type = result_type(type, part.dtype());
  }
  shape[axis] = 0;
  for (const Array& part : parts) {
    type = result_type(type, part.dtype());
    shape[axis] += part.extent(axis);
    checked_size(operation, shape);
  }
  const int ndim = parts[0].ndim();
  const bool is_outermost = product_of(extents_of(shape, axes_between(0, axis))) == 1;
  const int split = is_outermost ? std::max(ndim - 1, axis + 1) : axis;
  const AxisList rows = axes_between(0, split);
  const AxisList cols = axes_between(split, ndim);
  std::vector<detail::Handle> matrices;
  matrices.reserve(parts.size());
  for (Array& part : parts) {
    matrices.push_back(detail::cast(to_matrix(open(operation, std::move(part)), rows, cols), type));
  }
  return wrap(operation,
              from_matrix(detail::stack(std::move(matrices), is_outermost), shape, rows, cols));
}

}  // namespace

Array concat(std::vector<Array> parts, std::optional<int> axis) {
  check_parts("concat", parts);
  if (!axis) {
    for (Array& part : parts) part = reshape(std::move(part), {-1});
  }
  const int along = checked_axis("concat", axis.value_or(0), parts[0].ndim());
  check_alike("concat", parts, along);
  return joined("concat", std::move(parts), along);
}

Array stack(std::vector<Array> parts, int axis) {
  check_parts("stack", parts);
  const int along = checked_axis("stack", axis, parts[0].ndim() + 1);
  check_alike("stack", parts, std::nullopt);
  for (Array& part : parts) part = expand_dims(std::move(part), along);
  return joined("stack", std::move(parts), along);
}

std::vector<Array> unstack(const Array& x, int axis) {
  std::ignore = matrix_in("unstack", x);
  const int along = checked_axis("unstack", axis, x.ndim());
  std::vector<Array> parts;
  parts.reserve(x.extent(along));
  for (Index i = 0; i < x.extent(along); ++i) parts.push_back(x[on_axis(along, i)]);
  return parts;
}

Array roll(Array x, const std::vector<Index>& shifts, const Axes& axes) {
  std::ignore = matrix_in("roll", x);
  const std::size_t count = axes.list ? axes.list->size() : 1;
  if (shifts.size() != count && shifts.size() != 1) {
    throw ShapeError{fmt::format("roll: there are {} shifts for {} axes", shifts.size(), count)};
  }
  if (!axes.list) {
    const Shape shape = x.shape();
    return reshape(roll(reshape(std::move(x), {-1}), shifts, 0), shape);
  }
  for (std::size_t i = 0; i < count; ++i) {
    const int along = checked_axis("roll", (*axes.list)[i], x.ndim());
    const Index shift = x.size() == 0 ? 0 : shifts[shifts.size() == 1 ? 0 : i] % x.extent(along);
    if (shift == 0) continue;
    x = joined("roll",
               list_of_arrays(x[on_axis(along, Slice{.start = -shift})],
                              x[on_axis(along, Slice{.stop = -shift})]),
               along);
  }
  return x;
}

Array roll(Array x, Index shift, const Axes& axes) {
  return roll(std::move(x), std::vector{shift}, axes);
}

}  // namespace spillway
