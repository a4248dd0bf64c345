#include "kernels/array/calls.hpp"

#include <algorithm>
#include <utility>

#include "kernels/array/scans.hpp"
#include "kernels/library.hpp"

namespace spillway::kernels::array {
namespace {

/// In the order of `Problem::Kind`.
constexpr std::array<std::string_view, std::variant_size_v<Problem::Kind>> kernel_names{
    "scan: totals", "scan", "sort", "sort: merge", "sort: cells", "take", "filter_rows"};

std::size_t scratch_bytes(const Problem& problem) {
  const Problem::Kind& kind = problem.kind;
  if (const auto* fold = std::get_if<FoldLines>(&kind)) {
    return Chunks::scratch_bytes(fold->lines, is_scaled(fold->reduction, problem.type));
  }
  if (const auto* scan = std::get_if<ScanLines>(&kind)) {
    return Chunks::scratch_bytes(scan->lines, is_scaled(scan->reduction, problem.type));
  }
  if (const auto* sort = std::get_if<SortLines>(&kind)) {
    return sort_scratch_bytes(sort->lines.count * sort->lines.length);
  }
  if (const auto* list = std::get_if<ListFlags>(&kind)) {
    return device::aligned(list->count * sizeof(int)) + scan_scratch_bytes(list->count);
  }
  return 0;
}

}  // namespace

Calls::Calls(Factory make_kernel, std::shared_ptr<const device::Kernel> group_sums)
    : group_sums_(std::move(group_sums)) {
  std::ranges::transform(kernel_names, kernels_.begin(), make_kernel);
}

device::Call Calls::call(const Problem& problem) const {
  return make_call(kernels_.at(problem.kind.index()), problem, scratch_bytes(problem));
}

device::Call Calls::call(const SumGroups& problem) const {
  const Index tables = problem.chunks() > 1 ? problem.chunks() : 0;
  return make_call(group_sums_, problem,
                   tables * problem.group_count * problem.lines.length * sizeof(Int));
}

}  // namespace spillway::kernels::array
