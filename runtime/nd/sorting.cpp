#include <fmt/format.h>

#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

using detail::Handle;

Array sorted_along(const char* name, Array x, int axis, Handle (*sorter)(const Handle&, Axis)) {
  Shaped cells = open(name, std::move(x));
  const int along = checked_axis(name, axis, cells.ndim());
  Lines lines(std::move(cells), {along});
  return wrap(name, lines.with(sorter(lines.take(), per_row)));
}

Array vector_of(const char* name, Handle column) {
  const Shape shape{detail::rows(column)};
  return wrap(name, from_matrix(std::move(column), shape, {0}, {}));
}

/// Gives each NaN a value of its own. They are last, and one value so far.
void part_nans(UniqueArrays& found, const Array& x) {
  const Index last = found.values.size() - 1;
  if (last < 0 || !is_nan(found.values[last]).item<bool>()) return;
  const Shape each{found.counts[last].item<Index>()};
  const Array copies = broadcast_to(found.values[last], each);
  found.values = concat({found.values[Slice{.stop = last}], copies});
  found.counts = concat({found.counts[Slice{.stop = last}], ones_like(copies, DType::int64)});
  const Array gaps = is_nan(x);
  found.inverse = where(gaps, reshape(cumsum(gaps), x.shape()) + (last - 1), found.inverse);
}

}  // namespace

Array sort(Array x, int axis, const SortOptions& options) {
  Array ascending = sorted_along("sort", std::move(x), axis, detail::sort);
  return options.descending ? flip(ascending, axis) : ascending;
}

Array argsort(Array x, int axis, const SortOptions& options) {
  std::ignore = matrix_in("argsort", x);
  const Index count = x.extent(checked_axis("argsort", axis, x.ndim()));
  // From the end, the ties are in falling order, which the second flip undoes.
  Array order = options.descending ? count - 1 - flip(argsort(flip(x, axis), axis), axis)
                                   : sorted_along("argsort", std::move(x), axis, detail::argsort);
  matrix_in("argsort", order).node->note_indices_below(count);
  return order;
}

Array searchsorted(const Array& sorted, ArrayOrScalar cells, SearchSide side) {
  constexpr const char* name = "searchsorted";
  const runtime::EnginePtr engine =
      matrix_in(name, leading_array(name, sorted, cells)).node->engine();
  if (sorted.ndim() != 1) {
    throw ShapeError{fmt::format("{}: {} is not a vector", name, describe(sorted))};
  }
  DType type = common_type(sorted, cells);
  if (cells.number && !fits(*cells.number, type)) type = result_type(type, own_type(*cells.number));
  const Shaped wanted = open(name, as_array(name, std::move(cells), type, engine));
  return wrap(name, {detail::searchsorted(to_column(open(name, sorted.cast(type))), wanted.matrix,
                                          side == SearchSide::right),
                     wanted.axes});
}

Array isin(ArrayOrScalar cells, ArrayOrScalar candidates) {
  const Array beside = leading_array("isin", cells, candidates);
  if (candidates.number) return std::move(cells) == std::move(candidates);
  if (cells.number) return any(std::move(cells) == std::move(candidates));
  if (candidates.array.size() == 0) return full_like(beside, false, DType::boolean);
  // A candidate that the cells' type cannot hold matches none, whatever it becomes.
  Array list = reshape(std::move(candidates.array), {-1});
  if (is_integer(beside.dtype()) && is_integer(list.dtype()) && list.dtype() != beside.dtype()) {
    const Array converted = list.cast(beside.dtype());
    return isin(beside, converted[converted == list]);
  }
  list = sort(std::move(list));
  return take(list, minimum(searchsorted(list, beside), list.size() - 1)) == beside;
}

UniqueArrays unique(const Array& x, const UniqueOptions& options) {
  const Shaped cells = open("unique", x);
  const Dimensions frame = without_gaps(cells.axes);
  auto [values, counts, inverse] = detail::unique(spread_in(cells, frame));
  UniqueArrays found{vector_of("unique", std::move(values)),
                     vector_of("unique", std::move(counts)),
                     wrap("unique", {std::move(inverse), frame}),
                     {}};
  if (!options.equal_nan && kernels::is_real_type(x.dtype())) part_nans(found, x);
  if (options.with_indices) {
    found.indices = vector_of(
        "unique",
        detail::reduce_groups(detail::Reduction::min, runtime::make_iota(cells.engine(), x.size()),
                              to_column(open("unique", found.inverse)), found.values.size()));
  }
  return found;
}

}  // namespace spillway
