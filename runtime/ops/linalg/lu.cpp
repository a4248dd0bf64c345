// LU factors of a square in units that suit it, and what they give: solutions and determinants.
#include <numbers>

#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/diagonal.hpp"
#include "runtime/ops/linalg/condition.hpp"
#include "runtime/ops/linalg/elimination.hpp"
#include "runtime/ops/linalg/triangles.hpp"
#include "runtime/ops/linalg/units.hpp"
#include "runtime/ops/reduce.hpp"

namespace spillway::runtime::linalg {
namespace {

Handle total_of(Handle matrix) {
  return make_reduce(Reduction::sum, std::move(matrix), Axis::whole);
}

/// One step of Hager's method, as in `probe_lu`.
Handle witness_of_lu(std::string_view operation, const Handle& sums, const Elimination& steps,
                     double tolerance) {
  const Handle v = substitute({}, steps.factors, make_probe(steps.factors), Triangle::upper);
  const Handle signs = make_where(apply(Operation::less, v, number_like(v, 0)), number_like(v, -1),
                                  number_like(v, 1));
  const Handle y = apply_steps(
      steps, substitute({}, make_transpose(steps.factors), signs, Triangle::lower), true);
  const Handle pivots = apply(Operation::abs, make_diag(steps.factors));
  return judge_condition(operation, tolerance,
                         {apply(Operation::maximum, make_transpose(sums), pivots), y});
}

}  // namespace

LuParts lu(std::string_view operation, const Handle& square, std::optional<double> tolerance) {
  Units units = units_of(square);
  const Handle scaled = in_units(square, units);
  const Elimination steps = eliminate(operation, scaled, !tolerance);
  if (tolerance > 0) {
    // Afterwards, the factors may have pushed the matrix off the devices.
    const Handle sums = make_reduce(Reduction::sum, apply(Operation::abs, scaled), per_col);
    evaluate(sums);
    // Every use reads the units, and so shares their failure.
    const Handle one = witness_of_lu(operation, sums, steps, *tolerance);
    units.cols = apply(Operation::multiply, units.cols, make_cast(one, ElementType::float64));
  }
  return {steps.factors, steps.exchanges, units.rows, units.cols};
}

Handle solve_by_lu(const LuParts& parts, const Handle& b, bool transposed) {
  const auto& [factors, exchanges, row_units, col_units] = parts;
  const Elimination steps{factors, exchanges};
  const Handle before = transposed ? make_transpose(col_units) : row_units;
  const Handle after = transposed ? row_units : make_transpose(col_units);
  const Handle side_units = units_of_sides(b, before);
  const Handle sides = in_units(b, {before, side_units});
  const Handle x =
      transposed
          ? apply_steps(steps,
                        solve_triangular("solve", make_transpose(factors), sides, Triangle::lower),
                        true)
          : solve_triangular("solve", factors, apply_steps(steps, sides, false), Triangle::upper);
  return in_units(x, {after, apply(Operation::negate, side_units)});
}

std::array<Handle, 2> log_det(const LuParts& parts) {
  const auto& [factors, exchanges, row_units, col_units] = parts;
  constexpr ElementType wide = ElementType::float64;
  const Handle pivots = make_cast(make_diag(factors), wide);
  const Handle zero = number_like(pivots, 0);
  const Handle units = total_of(apply(Operation::add, row_units, make_transpose(col_units)));
  const Handle log_size =
      apply(Operation::add, total_of(apply(Operation::log, apply(Operation::abs, pivots))),
            apply(Operation::multiply, units, number_like(pivots, std::numbers::ln2)));
  const Handle flips = apply(Operation::add, total_of(apply(Operation::less, pivots, zero)),
                             make_cast(count_swaps({factors, exchanges}), wide));
  const Handle sign = make_where(apply(Operation::mod, flips, number_like(pivots, 2)),
                                 number_like(pivots, -1), number_like(pivots, 1));
  const Handle is_singular = total_of(apply(Operation::equal, pivots, zero));
  // Through `units`, the sign shares a failure of the test of condition.
  const Handle known_sign = make_where(is_singular, apply(Operation::subtract, units, units), sign);
  const ElementType type = factors.node->type();
  return {make_cast(known_sign, type),
          make_cast(make_where(is_singular, apply(Operation::log, zero), log_size), type)};
}

}  // namespace spillway::runtime::linalg
