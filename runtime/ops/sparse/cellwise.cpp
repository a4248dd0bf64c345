// A cell-wise result is sparse if it is known to be 0 outside some operands' patterns. The dense
// expression is then sampled there.
#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "kernels/types/dispatch.hpp"
#include "kernels/types/functions.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/sparse/collect.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway::runtime::sparse {
namespace {

/// An operand's cells outside its pattern, if they are all one known number.
std::optional<double> background_of(const Handle& operand, const Rect& whole) {
  if (is_sparse(operand)) {
    return layout_of(operand).whole() == whole ? std::optional(0.0) : std::nullopt;
  }
  const auto expression = Iteration::state_of(operand.node).expression;
  const auto* constant = op_as<Constant>(expression);
  if (operand.node->layout().cells() != 1 || constant == nullptr) return std::nullopt;
  const std::uint64_t bits = constant->bits;
  return kernels::with_type(operand.node->type(), [&]<class T>(T) {
    return static_cast<double>(kernels::from_bits<T>(bits));
  });
}

/// The operands outside all of whose patterns the result is 0. Empty if there are no such.
std::vector<Handle> covering(Operation operation, const std::vector<Handle>& operands,
                             const Rect& whole) {
  std::vector<std::optional<double>> backgrounds;
  backgrounds.reserve(operands.size());
  for (const Handle& operand : operands) backgrounds.push_back(background_of(operand, whole));
  std::vector<Handle> cover = operands;
  if (operation == Operation::where) {
    const auto is_zero = [&](int i) {
      return backgrounds[i] == 0.0 && !std::signbit(*backgrounds[i]);
    };
    if (!is_zero(2)) return {};
    const bool by_condition = is_sparse(operands[0]) && backgrounds[0];
    if (!by_condition && !is_zero(1)) return {};
    cover.erase(cover.begin() + (by_condition ? 1 : 0));
  } else if (const auto a = backgrounds.front(), b = backgrounds.back();
             !a || !b || !kernels::facts_of(operation).keeps_zero(*a, *b)) {
    return {};
  }
  std::erase_if(cover, [](const Handle& operand) { return !is_sparse(operand); });
  return cover;
}

bool same_pattern(const Handle& a, const Handle& b) {
  return a.transposed == b.transposed && Tiles(a.node).shares_pattern_with(Tiles(b.node));
}

Handle sample_at(const Handle& dense, const Handle& pattern) {
  const Tiles result =
      sample(pattern.transposed ? make_transpose(dense) : dense, Tiles(pattern.node));
  return {result.matrix().node, pattern.transposed};
}

Handle union_of(const Handle& a, const Handle& b) {
  if (same_pattern(a, b)) return a;
  const Tiles first(a.node);
  // Only its keys matter, but the values that go with them must be of one type.
  const Handle alike{converted(Tiles(b.node), first.type()).matrix().node,
                     a.transposed != b.transposed};
  return {collect({first.type(), first.rows, first.cols},
                  {Source::all_of({a.node}), Source::all_of(alike)})
              .node,
          a.transposed};
}

/// In a product, and in a quotient's numerator, unstored zeros stay zero whatever they meet.
Handle annihilate(Handle result, std::vector<Handle> factors) {
  std::erase_if(factors, [](const Handle& factor) { return !is_sparse(factor); });
  const Rect whole = layout_of(result).whole();
  const Handle* pattern = nullptr;
  for (const Handle& factor : factors) {
    if (layout_of(factor).whole() != whole) continue;
    if (pattern == nullptr || Tiles(factor.node).entries() < Tiles(pattern->node).entries()) {
      pattern = &factor;
    }
  }
  bool masked = false;
  for (const Handle& factor : factors) {
    if (pattern != nullptr && same_pattern(factor, *pattern)) continue;
    result = make_where({Tiles(factor.node).dense(true).node, factor.transposed}, result,
                        number_like(result, 0));
    masked = true;
  }
  if (pattern == nullptr) return result;
  result = sample_at(result, *pattern);
  return masked ? sparsify(result) : result;
}

}  // namespace

Handle cellwise(Operation operation, const std::vector<Handle>& operands,
                const std::function<Handle(std::vector<Handle>)>& build) {
  std::vector<Handle> dense(operands.size());
  std::ranges::transform(operands, dense.begin(), as_dense);
  Handle result = build(std::move(dense));
  if (operation == Operation::multiply) return annihilate(std::move(result), operands);
  if (operation == Operation::divide) return annihilate(std::move(result), {operands[0]});
  const std::vector<Handle> cover = covering(operation, operands, layout_of(result).whole());
  if (cover.empty()) return result;
  return sample_at(result, union_of(cover.front(), cover.back()));
}

}  // namespace spillway::runtime::sparse
