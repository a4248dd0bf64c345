#include "kernels/array/calls.hpp"

#include <algorithm>

#include "kernels/array/scans.hpp"
#include "kernels/library.hpp"

namespace spillway::kernels::array {
namespace {

/// In the order of `Problem::Kind`.
constexpr std::array<std::string_view, std::variant_size_v<Problem::Kind>> names{
    "scan: totals", "scan", "sort",        "sort: merge",
    "sort: cells",  "take", "filter_rows", "sum_by_group"};

std::size_t scratch_bytes(const Problem::Kind& kind) {
  if (const auto* fold = std::get_if<FoldLines>(&kind)) {
    return Chunks::scratch_bytes(fold->lines.count, fold->lines.length);
  }
  if (const auto* scan = std::get_if<ScanLines>(&kind)) {
    return Chunks::scratch_bytes(scan->lines.count, scan->lines.length);
  }
  if (const auto* sort = std::get_if<SortLines>(&kind)) {
    return sort_scratch_bytes(sort->lines.count * sort->lines.length);
  }
  if (const auto* list = std::get_if<ListFlags>(&kind)) {
    return device::aligned(list->count * sizeof(int)) + scan_scratch_bytes(list->count);
  }
  if (const auto* sum = std::get_if<SumGroups>(&kind); sum != nullptr && sum->chunks() > 1) {
    return sum->chunks() * sum->group_count * sum->lines.length * sizeof(Int);
  }
  return 0;
}

}  // namespace

Calls::Calls(Factory make_kernel) { std::ranges::transform(names, kernels_.begin(), make_kernel); }

device::Call Calls::call(const Problem& problem) const {
  return make_call(kernels_.at(problem.kind.index()), problem, scratch_bytes(problem.kind));
}

}  // namespace spillway::kernels::array
