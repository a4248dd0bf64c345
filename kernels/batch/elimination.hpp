// LU and Cholesky of a small matrix, scaled and judged as in kernels/factor. Each routine returns
// its fault.
#pragma once

#include "kernels/batch/team.hpp"
#include "kernels/batch/verdicts.hpp"
#include "kernels/factor/scaling.hpp"

namespace spillway::kernels::batch {

/// Solves for each column of `x` in place, with the lower or the upper triangle of a square.
template <class Team, class T>
SPILLWAY_PORTABLE void substitute(const Team& team, const Grid<T>& square, bool is_lower,
                                  bool has_unit_diagonal, const Grid<T>& x) {
  const int n = square.rows;
  for (int done = 0; done < n; ++done) {
    const int j = is_lower ? done : n - 1 - done;
    if (!has_unit_diagonal) team.each(x.cols, [&](int side) { x(j, side) /= square(j, j); });
    team.each(n - 1 - done, [&](int rest) {
      const int i = is_lower ? j + 1 + rest : rest;
      for (int side = 0; side < x.cols; ++side) x(i, side) -= square(i, j) * x(j, side);
    });
  }
}

/// `apply(turned)` multiplies the column `x` by the inverse, or by its transpose.
template <class Team, class T, class Apply>
SPILLWAY_PORTABLE double estimate_inverse_norm(const Team& team, const Grid<T>& x,
                                               const double* probe, const Apply& apply) {
  team.each(x.rows, [&](int i) { x(i, 0) = static_cast<T>(probe[i]); });
  apply(false);
  team.each(x.rows, [&](int i) { x(i, 0) = x(i, 0) < 0 ? -1 : 1; });
  apply(true);
  return largest_size(team, x);
}

template <class Team, class T>
class Elimination {
 public:
  SPILLWAY_PORTABLE Elimination(const Team& team, const Item<T>& item, Room room)
      : team_(team),
        item_(item),
        n_(item.job.problem.rows),
        lu_(room.grid<T>(n_, n_)),
        sides_(room.list<T>(n_ * (Factor::most_sides + 1))),
        guesses_(room.grid<int>(n_, factor::scalings)),
        row_units_(room.grid<int>(n_, factor::scalings)),
        col_units_(room.grid<int>(n_, factor::scalings)),
        order_(room.list<int>(n_)),
        side_units_(room.list<int>(Factor::most_sides)) {}

  SPILLWAY_PORTABLE int solve(const double* probe) {
    if (const int fault = factorise()) return fault;
    const int sides = item_.job.problem.sides;
    for (int first = 0; first < sides; first += Factor::most_sides) {
      if (!solve_sides(first,
                       sides - first < Factor::most_sides ? sides - first : Factor::most_sides)) {
        return not_finite;
      }
    }
    return item_.job.problem.tolerance > 0 ? check_condition(probe) : 0;
  }

  SPILLWAY_PORTABLE int log_det() {
    const int fault = factorise();
    if (fault == not_finite) return fault;
    team_.each(1, [&](int /*only*/) {
      double product = is_odd_ ? -1 : 1;
      int exponent = 0;
      for (int i = 0; i < n_ && fault == 0; ++i) {
        int more = 0;
        product = frexp(product * lu_(i, i), &more);
        exponent += more + row_units_(i, scaling_) + col_units_(i, scaling_);
      }
      constexpr double log_of_two = 0.6931471805599453;
      item_.output(0, 1, 1)(0, 0) = fault != 0 ? 0 : product < 0 ? -1 : 1;
      item_.output(1, 1, 1)(0, 0) =
          fault != 0 ? lowest<T>()
                     : static_cast<T>(log(2 * fabs(product)) + (exponent - 1) * log_of_two);
    });
    return 0;
  }

 private:
  /// Each row's unit under each scaling, given those of the columns.
  SPILLWAY_PORTABLE void measure(const Grid<T>& cells, const Grid<int>& across,
                                 const Grid<int>& units) const {
    team_.each(n_, [&](int line) {
      int largest[factor::scalings];  // NOLINT(*-avoid-c-arrays)
      for (int& exponent : largest) exponent = factor::exponent_of_zero;
      for (int i = 0; i < n_; ++i) {
        const int exponent = factor::exponent_of(cells(line, i));
        for (int s = 0; s < factor::scalings; ++s) {
          if (exponent - across(i, s) > largest[s]) largest[s] = exponent - across(i, s);
        }
      }
      for (int s = 0; s < factor::scalings; ++s) units(line, s) = factor::unit_of(largest[s]);
    });
  }

  /// Returns whether all cells are finite.
  SPILLWAY_PORTABLE bool load_and_scale() {
    const int highest_exponent = team_.greatest(n_, 0, [&](int col) {
      int largest = factor::exponent_of_zero;
      for (int row = 0; row < n_; ++row) {
        const int exponent = factor::exponent_of(lu_(row, col) = item_.a(row, col));
        if (exponent > largest) largest = exponent;
      }
      for (int s = 0; s < factor::scalings; ++s) {
        guesses_(col, s) = factor::guess_unit(s, largest, factor::exponent_of(lu_(col, col)));
      }
      order_[col] = col;
      return largest;
    });
    if (highest_exponent == factor::exponent_of_infinity) return false;
    measure(lu_, guesses_, row_units_);
    measure(lu_.transposed(), row_units_, col_units_);
    int sums[factor::scalings] = {};  // NOLINT(*-avoid-c-arrays)
    for (int i = 0; i < n_; ++i) {
      for (int s = 0; s < factor::scalings; ++s) sums[s] += row_units_(i, s) + col_units_(i, s);
    }
    scaling_ = factor::best_scaling(sums);
    norm_ = team_.greatest(n_, 0.0, [&](int col) {
      double sum = 0;
      for (int row = 0; row < n_; ++row) {
        const double cell = factor::times_two_to(
            lu_(row, col), -row_units_(row, scaling_) - col_units_(col, scaling_));
        lu_(row, col) = static_cast<T>(cell);
        sum += fabs(cell);
      }
      return sum;
    });
    return true;
  }

  SPILLWAY_PORTABLE int factorise() {
    if (!load_and_scale()) return not_finite;
    for (int j = 0; j < n_; ++j) {
      const T largest = team_.greatest(n_ - j, T{0}, [&](int i) { return fabs(lu_(j + i, j)); });
      if (largest == 0) return j + 1;
      const int chosen = -team_.greatest(
          n_ - j, -n_, [&](int i) { return fabs(lu_(j + i, j)) == largest ? -(j + i) : -n_; });
      if (chosen != j) exchange_rows(j, chosen);
      team_.each(n_ - 1 - j, [&](int below) {
        const T* const above = &lu_(j, 0);
        T* const row = &lu_(j + 1 + below, 0);
        const T multiplier = row[j] /= above[j];
        for (int col = j + 1; col < n_; ++col) row[col] -= multiplier * above[col];
      });
    }
    return 0;
  }

  SPILLWAY_PORTABLE void exchange_rows(int first, int second) {
    is_odd_ = !is_odd_;
    team_.each(n_, [&](int col) {
      const T cell = lu_(first, col);
      lu_(first, col) = lu_(second, col);
      lu_(second, col) = cell;
      if (col != 0) return;
      const int name = order_[first];
      order_[first] = order_[second];
      order_[second] = name;
    });
  }

  /// Returns whether they are finite.
  [[nodiscard]] SPILLWAY_PORTABLE bool solve_sides(int first, int count) const {
    const Grid<T> x{sides_, n_, count, count | 1, 1};
    fill(team_, x.transposed(),
         [&](int side, int row) { return item_.b(order_[row], first + side); });
    const int highest_exponent = team_.greatest(count, 0, [&](int side) {
      int largest = factor::exponent_of_zero;
      for (int row = 0; row < n_; ++row) {
        const int exponent = factor::exponent_of(x(row, side));
        if (exponent == factor::exponent_of_infinity) return exponent;
        if (exponent - row_unit(row) > largest) largest = exponent - row_unit(row);
      }
      side_units_[side] = factor::right_side_unit<T>(largest);
      return 0;
    });
    if (highest_exponent != 0) return false;
    fill(team_, x.transposed(), [&](int side, int row) {
      return factor::times_two_to(x(row, side), -side_units_[side] - row_unit(row));
    });
    substitute(team_, lu_, true, true, x);
    substitute(team_, lu_, false, false, x);
    const Grid<T> result = item_.output(0, n_, item_.job.problem.sides);
    team_.each(n_, [&](int row) {
      for (int side = 0; side < count; ++side) {
        result(row, first + side) = static_cast<T>(
            factor::times_two_to(x(row, side), side_units_[side] - col_units_(row, scaling_)));
      }
    });
    return true;
  }

  /// Of the row that has come to that place.
  [[nodiscard]] SPILLWAY_PORTABLE int row_unit(int row) const {
    return row_units_(order_[row], scaling_);
  }

  [[nodiscard]] SPILLWAY_PORTABLE int check_condition(const double* probe) const {
    const Grid<T> x{sides_, n_, 1, 1, 1};
    const double inverse_norm = estimate_inverse_norm(team_, x, probe, [&](bool turned) {
      const Grid<T> factors = turned ? lu_.transposed() : lu_;
      substitute(team_, factors, true, !turned, x);
      substitute(team_, factors, false, turned, x);
    });
    // Pivots that have grown have taken their rounding errors with them.
    const double norm =
        team_.greatest(n_, norm_, [&](int i) { return factor::larger_size(0, lu_(i, i)); });
    return factor::judge_condition(norm, inverse_norm, item_.job.problem.tolerance);
  }

  Team team_;
  Item<T> item_;
  int n_;
  Grid<T> lu_;
  T* sides_;
  Grid<int> guesses_, row_units_, col_units_;
  int* order_;  ///< The row of the matrix that is now in each place.
  int* side_units_;
  int scaling_ = 0;
  double norm_ = 0;
  bool is_odd_ = false;
};

template <class Team, class T>
SPILLWAY_PORTABLE int cholesky(const Team& team, const Item<T>& item, Room room,
                               const double* probe) {
  const int n = item.job.problem.rows;
  const Grid<T> l = room.grid<T>(n, n);
  const Grid<T> x = room.grid<T>(n, 1);
  T* const roots = room.list<T>(n);
  fill(team, l, [&](int row, int col) { return row >= col ? item.a(row, col) : item.a(col, row); });
  if (largest_size(team, l) == highest<double>()) return not_finite;
  team.each(n, [&](int i) { roots[i] = sqrt(l(i, i)); });
  const double norm = team.greatest(n, 0.0, [&](int row) {
    double sum = 0;
    for (int col = 0; col < n; ++col) sum += fabs(l(row, col)) / roots[col];
    return factor::larger_size(0, sum / roots[row]);
  });
  for (int j = 0; j < n; ++j) {
    team.each(n - j, [&](int below) {
      T sum = l(j + below, j);
      for (int k = 0; k < j; ++k) sum -= l(j + below, k) * l(j, k);
      l(j + below, j) = sum;
    });
    if (!(l(j, j) > 0)) return j + 1;
    const T root = sqrt(l(j, j));
    team.each(n - j,
              [&](int below) { l(j + below, j) = below == 0 ? root : l(j + below, j) / root; });
  }
  fill(team, item.output(0, n, n), [&](int row, int col) { return row >= col ? l(row, col) : 0; });
  if (item.job.problem.tolerance == 0) return 0;
  const double inverse_norm = estimate_inverse_norm(team, x, probe, [&](bool /*turned*/) {
    team.each(n, [&](int i) { x(i, 0) *= roots[i]; });
    substitute(team, l, true, false, x);
    substitute(team, l.transposed(), false, false, x);
    team.each(n, [&](int i) { x(i, 0) *= roots[i]; });
  });
  return factor::judge_condition(norm, inverse_norm, item.job.problem.tolerance);
}

}  // namespace spillway::kernels::batch
