// Arrays among the subscripts choose rows of a matrix that has one for each position of their axes.
#include "runtime/nd/subscripts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/selection.hpp"
#include "runtime/ops/array/take.hpp"
#include "runtime/ops/assemble.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/slice.hpp"

namespace spillway::runtime::nd {
namespace {

/// The positions have been checked.
Handle rows_at(const Handle& matrix, const Handle& positions) {
  return call("operator[]", {&matrix, &positions}, Start::at_once, [&] {
    if (!matrix.transposed || cols(matrix) == 1) return array::take(matrix, positions, true);
    return make_transpose(array::take({matrix.node}, positions, false));
  });
}

/// Each row of `values`, or its only one, is pasted in turn.
Handle with_few_rows(const Handle& matrix, const Handle& positions, const Handle& values) {
  const std::vector<Index> places = detail::Access::wrap<Index>(positions).to_vector();
  return call("set", {&matrix, &values}, [&] {
    std::vector<Change> changes;
    changes.reserve(places.size());
    for (Index i = 0; const Index place : places) {
      const Index row = rows(values) == 1 ? 0 : i++;
      changes.push_back({{{place, place + 1}, {0, cols(matrix)}},
                         make_slice(values, {{row, row + 1}, {0, cols(values)}})});
    }
    return make_set(matrix, std::move(changes));
  });
}

/// Each row of the matrix takes the last of the values that name it.
Handle with_many_rows(const Handle& matrix, const Handle& positions, const Handle& values) {
  const EnginePtr& engine = matrix.node->engine();
  const auto last = detail::Access::wrap<Index>(detail::reduce_groups(
      Reduction::max, make_iota(engine, rows(positions)), positions, rows(matrix)));
  Handle taken = rows(values) == 1
                     ? values
                     : rows_at(values, detail::Access::peek(spillway::maximum(last, 0)));
  return detail::where(detail::Access::peek(last >= 0), matrix.node->type(), {std::move(taken)},
                       {matrix});
}

Shaped broadcast_value(const Array& value, const Shape& shape) {
  Shaped cells = open("set", value);
  while (cells.axes.size() > shape.size() && cells.axes[0].extent == 1)
    cells.axes.erase(cells.axes.begin());
  if (std::optional<Shaped> spread = broadcast(std::move(cells), shape)) return std::move(*spread);
  throw ShapeError{fmt::format("set: {} does not fit the chosen cells, whose shape is {}",
                               describe(value), text_of(shape))};
}

/// The region's new cells, if a mask is the only array and all that it chooses get the same.
std::optional<Shaped> masked(const Selection& selection, const Shaped& old, const Array& value) {
  const Array* mask = selection.only_mask();
  if (mask == nullptr || mask->ndim() == 0) return std::nullopt;
  const auto [shape, listed, others] = selection.outline({1});
  const int own_axis = listed[0] - (static_cast<int>(shape.size()) - value.ndim());
  if (own_axis >= 0 && value.extent(own_axis) != 1) return std::nullopt;
  Shaped filler = broadcast_value(value, shape);
  Shaped flags = open("set", *mask);
  Dimensions of_filler(old.axes.size());
  Dimensions of_flags(old.axes.size());
  for (std::size_t i = 0; const int axis : selection.other_axes())
    of_filler[axis] = filler.axes[others[i++]];
  for (std::size_t i = 0; const int axis : selection.listed_axes())
    of_flags[axis] = flags.axes[i++];
  return open(
      "set", spillway::where(wrap("set", {std::move(flags.matrix), of_flags}),
                             wrap("set", {std::move(filler.matrix), of_filler}), wrap("set", old)));
}

/// The region's new cells.
Shaped scattered(const Selection& selection, Shaped old, const Array& value) {
  constexpr Index few = 64;
  if (std::optional<Shaped> chosen = masked(selection, old, value)) return std::move(*chosen);
  const Array positions = selection.positions();
  const auto [shape, listed, others] = selection.outline(positions.shape());
  Shaped filler = broadcast_value(value, shape);
  if (filler.size() == 0) return old;
  const Handle values = placed_in(std::move(filler), frame_of(shape, listed, others));
  const Shape whole = old.shape();
  const Handle matrix = to_matrix(std::move(old), selection.listed_axes(), selection.other_axes());
  const Handle column = to_column(open("set", positions));
  return from_matrix((rows(column) <= few ? with_few_rows : with_many_rows)(matrix, column, values),
                     whole, selection.listed_axes(), selection.other_axes());
}

}  // namespace

Array select(const Array& array, const Subscripts& subscripts) {
  constexpr const char* name = "operator[]";
  Shaped cells = open(name, array);
  const Selection selection(name, cells, subscripts);
  cells = cells_of(std::move(cells.matrix), selection.region());
  if (selection.listed_axes().empty()) return wrap(name, std::move(cells));
  const Handle matrix =
      to_matrix(std::move(cells), selection.listed_axes(), selection.other_axes());
  Handle chosen;
  Shape extents;
  if (const Array* mask = selection.only_mask(); mask != nullptr && !matrix.transposed) {
    chosen = detail::filter_rows(matrix, to_column(open(name, *mask)));
    extents = {rows(chosen)};
  } else {
    const Array positions = selection.positions();
    extents = positions.shape();
    std::ignore = selection.outline(extents);
    chosen = rows_at(matrix, to_column(open(name, positions)));
  }
  const auto [shape, listed, others] = selection.outline(extents);
  return wrap(name, from_matrix(std::move(chosen), shape, listed, others));
}

void check_assignable(std::string_view operation, const Array& array, const Array& value) {
  if (kind_of(value.dtype()) <= kind_of(array.dtype())) return;
  throw ArgumentError{fmt::format("{}: {} cannot take the cells of {}; cast them first", operation,
                                  describe(array), describe(value))};
}

void assign(Array& array, const Subscripts& subscripts, ArrayOrScalar value) {
  const EnginePtr engine = matrix_in("set", array).node->engine();
  if (!value.number) check_together("set", array, value.array);
  const DType given =
      value.number ? result_type(array.dtype(), *value.number) : value.array.dtype();
  Array filler = as_array("set", std::move(value), given, engine);
  check_assignable("set", array, filler);
  filler = filler.cast(array.dtype());

  Shaped cells = open("set", array);
  if (std::ranges::any_of(cells.axes, is_broadcast)) {
    const Dimensions frame = usual_frame(cells.shape());
    cells = {spread_in(std::move(cells), frame), frame};
  }
  const Selection selection("set", cells, subscripts);
  Shaped fresh = selection.listed_axes().empty()
                     ? broadcast_value(filler, selection.region().shape())
                     : scattered(selection, cells_of(cells.matrix, selection.region()), filler);
  filler = {};
  // While the variable holds the old matrix too, nothing could be changed in place.
  Handle& matrix = detail::ArrayAccess::matrix(array);
  const auto adopt = [&](Shaped changed) {
    Array next = wrap("set", std::move(changed));
    matrix = std::move(detail::ArrayAccess::matrix(next));
    detail::ArrayAccess::frame(array) = detail::ArrayAccess::frame(next);
  };
  const Dimensions frame = cells.axes;
  adopt(std::move(cells));
  set_region(matrix, selection.region(), std::move(fresh));
  adopt({matrix, frame});
}

}  // namespace spillway::runtime::nd
