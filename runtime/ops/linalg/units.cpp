#include "runtime/ops/linalg/units.hpp"

#include <array>
#include <numbers>

#include "runtime/ops/assemble.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/diagonal.hpp"
#include "runtime/ops/reduce.hpp"

namespace spillway::runtime::linalg {
namespace {

/// No product of a row's and a column's halves of this leaves the range of a `double`.
constexpr double widest_exponent = 1020;

Handle with(Operation operation, const Handle& matrix, double number) {
  return apply(operation, matrix, number_like(matrix, number));
}

/// 0 for a size of 0 or NaN.
Handle exponent_of(const Handle& sizes) {
  Handle exponents = apply(Operation::floor, with(Operation::multiply, apply(Operation::log, sizes),
                                                  std::numbers::log2e));
  exponents = with(Operation::maximum, with(Operation::minimum, exponents, widest_exponent),
                   -widest_exponent);
  return make_where(with(Operation::greater, sizes, 0), exponents, number_like(sizes, 0));
}

Handle half_of(const Handle& exponents) {
  return apply(Operation::floor, with(Operation::multiply, exponents, 0.5));
}

Handle sizes_of(const Handle& matrix) {
  return apply(Operation::abs, make_cast(matrix, ElementType::float64));
}

/// Two factors that together divide by 2 to the `exponents`, each by about half of them. As copies,
/// they are not worked out again for each cell that they scale.
std::array<Handle, 2> reciprocals_of(const Handle& exponents) {
  // Neither `exp` nor a GPU's `pow` is exact, so Veltkamp's split rounds the power to 26 bits.
  const auto reciprocal = [](const Handle& its) {
    const Handle near = apply(Operation::exp, with(Operation::multiply, its, -std::numbers::ln2));
    const Handle spread = with(Operation::multiply, near, 0x1p27 + 1);
    return copy_of(apply(Operation::subtract, spread, apply(Operation::subtract, spread, near)));
  };
  const Handle half = half_of(exponents);
  return {reciprocal(half), reciprocal(apply(Operation::subtract, exponents, half))};
}

/// By a column or a row of exponents.
Handle divided(const Handle& doubles, const Handle& exponents) {
  const auto [first, second] = reciprocals_of(exponents);
  return apply(Operation::multiply, apply(Operation::multiply, doubles, first), second);
}

Handle largest_exponents(const Handle& sizes, Axis axis) {
  return exponent_of(make_reduce(Reduction::max, sizes, axis));
}

}  // namespace

Units units_of(const Handle& square) {
  const Handle sizes = sizes_of(square);
  const Handle largest = make_reduce(Reduction::max, sizes, per_col);
  const Handle diagonal = make_transpose(sizes_of(make_diag(square)));
  const Handle as_if_symmetric = half_of(exponent_of(make_where(diagonal, diagonal, largest)));
  const Handle by_largest = exponent_of(largest);
  // As it waits for `largest` too, all three guesses share their passes over the matrix.
  const Handle none = apply(Operation::subtract, by_largest, by_largest);
  Units best;
  Handle least_sum;
  for (const Handle& guess : {by_largest, none, as_if_symmetric}) {
    Units units{largest_exponents(divided(sizes, guess), per_row), {}};
    units.cols = largest_exponents(divided(sizes, units.rows), per_col);
    Handle sum = make_reduce(
        Reduction::sum, apply(Operation::add, units.rows, make_transpose(units.cols)), Axis::whole);
    if (least_sum.node) {
      const Handle is_better = apply(Operation::less, sum, least_sum);
      units = {make_where(is_better, units.rows, best.rows),
               make_where(is_better, units.cols, best.cols)};
      sum = apply(Operation::minimum, std::move(sum), least_sum);
    }
    best = std::move(units);
    least_sum = std::move(sum);
  }
  return best;
}

Handle units_of_sides(const Handle& b, const Handle& row_units) {
  const double highest_safe = b.node->type() == ElementType::float32 ? 64 : 512;
  const Handle largest = largest_exponents(divided(sizes_of(b), row_units), per_col);
  return apply(Operation::maximum, with(Operation::minimum, largest, 0),
               with(Operation::subtract, largest, highest_safe));
}

// Each step takes half of both exponents, so a cell stays between its old and its new size.
Handle in_units(const Handle& matrix, const Units& units) {
  const std::array<Handle, 2> by_row = reciprocals_of(units.rows);
  const std::array<Handle, 2> by_col = reciprocals_of(units.cols);
  Handle cells = make_cast(matrix, ElementType::float64);
  for (std::size_t i = 0; i < by_row.size(); ++i) {
    cells = apply(Operation::multiply, std::move(cells),
                  apply(Operation::multiply, by_row.at(i), by_col.at(i)));
  }
  return make_cast(std::move(cells), matrix.node->type());
}

}  // namespace spillway::runtime::linalg
