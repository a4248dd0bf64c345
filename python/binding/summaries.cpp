// Reductions, scans, sorting and statistics.
#include <tuple>
#include <utility>

#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

using AxisList = std::optional<std::vector<int>>;

template <class Options>
using Reductions =
    std::initializer_list<std::pair<const char*, Array (*)(Array, const Axes&, const Options&)>>;

void bind_reductions(nb::module_& module) {
  const auto given = nb::arg();
  const auto optional = nb::arg().none();
  for (const auto& [name, function] : Reductions<ReduceOptions>{{"min", spillway::min},
                                                                {"max", spillway::max},
                                                                {"any", spillway::any},
                                                                {"all", all_of},
                                                                {"count_nonzero", count_nonzero},
                                                                {"mean", mean},
                                                                {"logsumexp", logsumexp},
                                                                {"nanmean", nanmean},
                                                                {"nanmin", nanmin},
                                                                {"nanmax", nanmax}}) {
    module.def(
        name,
        [reduce = function](Array x, AxisList axes, bool keepdims) {
          return reduce(std::move(x), axes_of(std::move(axes)), {keepdims});
        },
        unlocked, given, optional, given);
  }
  for (const auto& [name, function] :
       Reductions<TotalOptions>{{"sum", sum}, {"prod", prod}, {"nansum", nansum}}) {
    module.def(
        name,
        [reduce = function](Array x, AxisList axes, bool keepdims, std::optional<DType> type) {
          return reduce(std::move(x), axes_of(std::move(axes)), {keepdims, type});
        },
        unlocked, given, optional, given, optional);
  }
  for (const auto& [name, function] : Reductions<SpreadOptions>{
           {"var", var}, {"std", stddev}, {"nanvar", nanvar}, {"nanstd", nanstddev}}) {
    module.def(
        name,
        [reduce = function](Array x, AxisList axes, bool keepdims, double ddof) {
          return reduce(std::move(x), axes_of(std::move(axes)), {keepdims, ddof});
        },
        unlocked, given, optional, given, given);
  }
  module.def(
      "extreme_position",
      [](Array x, std::optional<int> axis, bool keepdims, bool highest) {
        return highest ? argmax(std::move(x), axis, {keepdims})
                       : argmin(std::move(x), axis, {keepdims});
      },
      unlocked, given, optional, given, given);
  module.def(
      "scan",
      [](Array x, std::optional<int> axis, bool include_initial, std::optional<DType> type,
         bool multiplies) {
        return multiplies ? cumprod(std::move(x), axis, {include_initial, type})
                          : cumsum(std::move(x), axis, {include_initial, type});
      },
      unlocked, given, optional, given, optional, given);
  module.def(
      "vector_norm",
      [](Array x, AxisList axes, bool keepdims, double order) {
        return vector_norm(std::move(x), axes_of(std::move(axes)), {keepdims, order});
      },
      unlocked, given, optional, given, given);
  module.def(
      "quantiles",
      [](Array x, const std::vector<double>& shares, AxisList axes, bool keepdims, bool skips_nan) {
        return quantiles(std::move(x), shares, axes_of(std::move(axes)), {keepdims, skips_nan});
      },
      unlocked, given, given, optional, given, given);
  module.def("softmax", [](Array x, int axis) { return softmax(std::move(x), axis); }, unlocked);
  module.def(
      "diff", [](Array x, int axis, Index times) { return diff(std::move(x), axis, {times}); },
      unlocked);
}

void bind_sorting(nb::module_& module) {
  module.def(
      "sort",
      [](Array x, int axis, bool descending) { return sort(std::move(x), axis, {descending}); },
      unlocked);
  module.def(
      "argsort",
      [](Array x, int axis, bool descending) { return argsort(std::move(x), axis, {descending}); },
      unlocked);
  module.def(
      "searchsorted",
      [](const Array& sorted, ArrayOrScalar cells, bool right) {
        return searchsorted(sorted, std::move(cells), right ? SearchSide::right : SearchSide::left);
      },
      unlocked);
  module.def("isin", isin, unlocked);
  module.def(
      "unique",
      [](const Array& x, bool equal_nan, bool with_indices) {
        UniqueArrays found = unique(x, {equal_nan, with_indices});
        return std::tuple(std::move(found.values), std::move(found.counts),
                          View(std::move(found.inverse)),
                          with_indices ? std::optional(std::move(found.indices)) : std::nullopt);
      },
      unlocked);
}

/// These take arrays of two axes.
void bind_tables(nb::module_& module) {
  module.def(
      "top_of_rows",
      [](const Array& x, Index count, bool largest) {
        auto [values, positions] = detail::top_k(handle_of(x), count, per_row, largest);
        return std::pair(array_of(std::move(values), x.dtype()),
                         array_of(std::move(positions), DType::int64));
      },
      unlocked);
  module.def(
      "running_extreme_of_rows",
      [](const Array& x, bool highest) {
        const auto reduction = highest ? detail::Reduction::max : detail::Reduction::min;
        return array_of(detail::scan(reduction, handle_of(x), per_row), x.dtype());
      },
      unlocked);
  module.def(
      "sum_by_group",
      [](const Array& x, const Array& groups, Index count) {
        return array_of(detail::sum_by_group(handle_of(x), handle_of(groups), count), x.dtype());
      },
      unlocked);
  module.def(
      "cov",
      [](const Array& x, Index ddof) {
        return array_of(detail::cov(handle_of(x), ddof), x.dtype());
      },
      unlocked);
  module.def(
      "corrcoef",
      [](const Array& x) { return array_of(detail::corrcoef(handle_of(x)), x.dtype()); }, unlocked);
  module.def(
      "histogram",
      [](const Array& x, const Array& edges) {
        return array_of(detail::histogram(handle_of(x), handle_of(edges))[0], DType::int64);
      },
      unlocked);
}

}  // namespace

void bind_summaries(nb::module_& module) {
  bind_reductions(module);
  bind_sorting(module);
  bind_tables(module);
}

}  // namespace spillway::python
