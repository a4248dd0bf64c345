// Arrays among the subscripts choose rows of a matrix that has one for each position of their axes.
#include "runtime/nd/subscripts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/selection.hpp"
#include "runtime/ops/array/regroup.hpp"
#include "runtime/ops/array/take.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime::nd {
namespace {

/// The positions have been checked.
Handle rows_at(const Handle& matrix, const Handle& positions) {
  return call("operator[]", {&matrix, &positions}, Start::at_once, [&] {
    if (!matrix.transposed || cols(matrix) == 1) return array::take(matrix, positions, true);
    return make_transpose(array::take({matrix.node}, positions, false));
  });
}

/// Each row of the matrix takes the last of the values that name it.
Handle with_rows(const Handle& matrix, const Handle& positions, const Handle& values) {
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

Dimensions axes_among(const Dimensions& axes, const AxisList& listed) {
  Dimensions chosen;
  for (const int axis : listed) chosen.push_back(axes[axis]);
  return chosen;
}

/// The way to the cell with that number in row-major order.
array::Move way_to(const Dimensions& axes, Index number) {
  array::Move way;
  for (const Dimension& axis : axes | std::views::reverse) {
    way = way.plus(array::Move{axis.rows, axis.cols}.times(number % axis.extent));
    number /= axis.extent;
  }
  return way;
}

/// The region's new cells, if a mask is the only array and all that it chooses get the same.
std::optional<Shaped> masked(const Selection& selection, const Handle& matrix, const Array& value) {
  const Array* mask = selection.only_mask();
  const std::size_t ndim = selection.region().axes.size();
  if (mask == nullptr || mask->ndim() == 0 || ndim > Array::most_axes) return std::nullopt;
  const auto [shape, listed, others] = selection.outline({1});
  const int own_axis = listed[0] - (static_cast<int>(shape.size()) - value.ndim());
  if (own_axis >= 0 && value.extent(own_axis) != 1) return std::nullopt;
  Shaped filler = broadcast_value(value, shape);
  Shaped flags = open("set", *mask);
  Dimensions of_filler(ndim);
  Dimensions of_flags(ndim);
  for (std::size_t i = 0; const int axis : selection.other_axes())
    of_filler[axis] = filler.axes[others[i++]];
  for (std::size_t i = 0; const int axis : selection.listed_axes())
    of_flags[axis] = flags.axes[i++];
  return open("set", spillway::where(wrap("set", {std::move(flags.matrix), of_flags}),
                                     wrap("set", {std::move(filler.matrix), of_filler}),
                                     wrap("set", cells_of(matrix, selection.region()))));
}

/// Whether so many positions cost less one by one, on the host, than a pass over the region would.
bool are_few(Index count, const Selection& selection) {
  constexpr Index always = 64;
  constexpr Index most = 1 << 18;
  const Shape shape = selection.region().shape();
  const Index choices = product_of(extents_of(shape, selection.listed_axes()));
  return count <= std::clamp(std::min(choices / 16, product_of(shape) / 1024), always, most);
}

/// Takes the cells at each position from where they lie, and leaves the rest of the matrix alone.
Shaped cells_at_few(const Handle& matrix, const Selection& selection, const Array& positions) {
  const Region& region = selection.region();
  const auto [shape, listed, others] = selection.outline(positions.shape());
  const Dimensions frame = usual_frame(shape);
  const Dimensions from = axes_among(region.axes, selection.listed_axes());
  const Dimensions to = axes_among(frame, listed);
  std::vector<array::Pairing> shifts;
  for (const Index place : positions.to_vector<Index>()) {
    shifts.push_back({way_to(from, place), way_to(to, std::ssize(shifts))});
  }
  array::Copies copies(lattice_between(axes_among(region.axes, selection.other_axes()),
                                       axes_among(frame, others), region.corner),
                       std::move(shifts));
  return {call("operator[]", {&matrix}, [&] { return array::regroup(matrix, std::move(copies)); }),
          frame};
}

/// The cells that arrays choose.
Shaped listed_cells(const Handle& whole, const Selection& selection) {
  constexpr const char* name = "operator[]";
  const AxisList& listed_axes = selection.listed_axes();
  const AxisList other_axes = selection.other_axes();
  const Shaped cells = cells_of(whole, selection.region());
  const Handle matrix = to_matrix(cells, listed_axes, other_axes);
  const auto result = [&](Handle chosen, const Shape& extents) {
    const auto [shape, listed, others] = selection.outline(extents);
    return from_matrix(std::move(chosen), shape, listed, others);
  };
  const bool is_at_hand = matrix.node == cells.matrix.node && cells.axes == selection.region().axes;
  // To read a mask that is nearly as large as the cells is a pass in any case.
  if (const Array* mask = selection.only_mask();
      mask != nullptr && !matrix.transposed && (is_at_hand || mask->size() > cells.size() / 16)) {
    Handle chosen = detail::filter_rows(matrix, to_column(open(name, *mask)));
    const Shape extents{rows(chosen)};
    return result(std::move(chosen), extents);
  }
  const Array positions = selection.positions();
  const Index size = product_of(selection.outline(positions.shape()).shape);
  if (!is_at_hand && size > 0 && are_few(positions.size(), selection)) {
    return cells_at_few(whole, selection, positions);
  }
  return result(rows_at(matrix, to_column(open(name, positions))), positions.shape());
}

/// Changes the cells that arrays choose. All its checks come before that.
void set_listed(Handle& matrix, const Selection& selection, Array value) {
  const Region& region = selection.region();
  if (std::optional<Shaped> fresh = masked(selection, matrix, value)) {
    value = {};
    return set_region(matrix, region, std::move(*fresh));
  }
  const Array positions = selection.positions();
  const auto [shape, listed, others] = selection.outline(positions.shape());
  Shaped filler = broadcast_value(std::exchange(value, {}), shape);
  if (filler.size() == 0) return;
  const AxisList& rows = selection.listed_axes();
  const AxisList cols = selection.other_axes();
  if (!are_few(positions.size(), selection)) {
    Handle fresh = with_rows(to_matrix(cells_of(matrix, region), rows, cols),
                             to_column(open("set", positions)),
                             placed_in(std::move(filler), frame_of(shape, listed, others)));
    return set_region(matrix, region, from_matrix(std::move(fresh), region.shape(), rows, cols));
  }
  const std::vector<Index> places = positions.to_vector<Index>();
  const Dimensions from = axes_among(filler.axes, listed);
  const Dimensions to = axes_among(region.axes, rows);
  std::unordered_set<Index> taken;
  std::vector<array::Pairing> shifts;
  for (Index i = std::ssize(places); i-- > 0;) {
    if (taken.insert(places[i]).second) shifts.push_back({way_to(from, i), way_to(to, places[i])});
  }
  set_regions(matrix, {region.corner, axes_among(region.axes, cols)}, std::move(filler.matrix),
              axes_among(filler.axes, others), std::move(shifts));
}

}  // namespace

Array select(const Array& array, const Subscripts& subscripts) {
  constexpr const char* name = "operator[]";
  Shaped cells = open(name, array);
  const Selection selection(name, cells, subscripts);
  return wrap(name, selection.listed_axes().empty()
                        ? cells_of(std::move(cells.matrix), selection.region())
                        : listed_cells(cells.matrix, selection));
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
  // While the variable holds the old matrix too, nothing could be changed in place.
  Handle& matrix = detail::ArrayAccess::matrix(array);
  const auto adopt = [&](Shaped changed) {
    Array next = wrap("set", std::move(changed));
    matrix = std::move(detail::ArrayAccess::matrix(next));
    detail::ArrayAccess::frame(array) = detail::ArrayAccess::frame(next);
  };
  const Dimensions frame = cells.axes;
  adopt(std::move(cells));
  if (selection.listed_axes().empty()) {
    Shaped fresh = broadcast_value(std::exchange(filler, {}), selection.region().shape());
    set_region(matrix, selection.region(), std::move(fresh));
  } else {
    set_listed(matrix, selection, std::move(filler));
  }
  adopt({matrix, frame});
}

}  // namespace spillway::runtime::nd
