#include "kernels/sparse/calls.hpp"

#include <algorithm>

#include "device/sizes.hpp"
#include "kernels/library.hpp"
#include "kernels/machine/machine.hpp"

namespace spillway::kernels::sparse {
namespace {

using device::aligned;

/// In the order of `Problem::Kind`.
constexpr std::array<std::string_view, std::variant_size_v<Problem::Kind>> names{
    "sparse: list a tile",    "sparse: list cells",     "sparse: sort",
    "sparse: search",         "sparse: add duplicates", "sparse: convert",
    "sparse: fill a pattern", "sparse: scatter",        "sparse: pick cells",
    "sparse: pick entries",   "sparse: sampled matmul", "sparse: fold rows",
    "sparse: fold into",      "sparse: count products", "sparse: list products"};

std::size_t scratch_bytes(const Problem& problem) {
  if (const auto* sort = std::get_if<SortRun>(&problem.kind)) {
    return sort_scratch_bytes(sort->count);
  }
  if (const auto* search = std::get_if<SearchKeys>(&problem.kind)) {
    return search->bounds.size() * sizeof(Index);
  }
  if (const auto* combine = std::get_if<CombineRun>(&problem.kind)) {
    return aligned(combine->count * sizeof(int)) + scan_scratch_bytes(combine->count);
  }
  if (const auto* rows = std::get_if<FoldRows>(&problem.kind)) return rows->scratch_bytes();
  if (const auto* count = std::get_if<CountProducts>(&problem.kind)) {
    return scan_scratch_bytes(count->left.count);
  }
  return 0;
}

}  // namespace

Calls::Calls(Factory make_kernel) { std::ranges::transform(names, kernels_.begin(), make_kernel); }

device::Call Calls::call(Problem problem) const {
  const std::size_t scratch = scratch_bytes(problem);
  const auto& kernel = kernels_.at(problem.kind.index());
  return make_call(kernel, std::move(problem), scratch);
}

}  // namespace spillway::kernels::sparse
