// QR, eigenvalues and singular values of a small matrix, by Householder's reflections and Jacobi's
// rotations. They work in `double`, on cells scaled to below 2. Each routine returns its fault.
#pragma once

#include "kernels/batch/team.hpp"
#include "kernels/batch/verdicts.hpp"
#include "kernels/factor/scaling.hpp"

namespace spillway::kernels::batch {

using Work = Grid<double>;

/// Returns the exponent that it has divided out, or `exponent_of_infinity`.
template <class Team>
SPILLWAY_PORTABLE int normalise(const Team& team, const Work& a) {
  const int unit = factor::unit_of(factor::exponent_of(largest_size(team, a)));
  fill(team, a, [&](int row, int col) { return factor::times_two_to(a(row, col), -unit); });
  return unit;
}

/// Applies reflection j, whose vector is 1 and then the cells of `a` below the diagonal, to the
/// columns of `to` from `first` on.
template <class Team>
SPILLWAY_PORTABLE void reflect(const Team& team, const Work& a, int j, double scale, const Work& to,
                               int first) {
  team.each(to.cols - first, [&](int later) {
    const int col = first + later;
    double dot = to(j, col);
    for (int i = j + 1; i < a.rows; ++i) dot += a(i, j) * to(i, col);
    dot *= scale;
    to(j, col) -= dot;
    for (int i = j + 1; i < a.rows; ++i) to(i, col) -= dot * a(i, j);
  });
}

/// Leaves r in `a`, with zeros below it, and returns q.
template <class Team>
SPILLWAY_PORTABLE Work triangulate(const Team& team, const Work& a, Room& room) {
  const int steps = a.rows < a.cols ? a.rows : a.cols;
  const Work q = room.grid<double>(a.rows, steps);
  double* const scales = room.list<double>(steps);
  for (int j = 0; j < steps; ++j) {
    const int height = a.rows - j;
    // The squares of a column that is far smaller than the matrix must not underflow.
    const double size = team.greatest(height, 0.0, [&](int i) { return fabs(a(j + i, j)); });
    double squares = 0;
    for (int i = j; i < a.rows && size > 0; ++i) squares += (a(i, j) / size) * (a(i, j) / size);
    const double top = a(j, j);
    const double image = -copysign(size * sqrt(squares), top);
    const double scale = size > 0 ? (image - top) / image : 0;
    team.each(height, [&](int i) {
      if (i == 0) scales[j] = scale;
      if (size > 0) a(j + i, j) = i == 0 ? image : a(j + i, j) / (top - image);
    });
    reflect(team, a, j, scale, a, j + 1);
  }
  fill(team, q, [](int row, int col) { return row == col ? 1 : 0; });
  for (int j = steps - 1; j >= 0; --j) reflect(team, a, j, scales[j], q, j);
  fill(team, a, [&](int row, int col) { return row <= col ? a(row, col) : 0; });
  return q;
}

struct Rotation {
  double c = 1, s = 0;

  /// Of columns p and q, in one row.
  SPILLWAY_PORTABLE void apply(const Work& to, int row, int p, int q) const {
    const double first = to(row, p);
    to(row, p) = c * first - s * to(row, q);
    to(row, q) = s * first + c * to(row, q);
  }
};

/// Clears the cells (p, q) and (q, p). A symmetric matrix stays exactly so.
template <class Team>
SPILLWAY_PORTABLE void rotate(const Team& team, const Work& a, int p, int q, const Work& u,
                              const Work& v) {
  // One rotation of the rows makes the 2 x 2 block symmetric, and one of both sides diagonal.
  Rotation first;
  if (a(q, p) != a(p, q)) {
    const double length = hypot(a(p, p) + a(q, q), a(q, p) - a(p, q));
    first = {(a(p, p) + a(q, q)) / length, (a(q, p) - a(p, q)) / length};
  }
  const double off = first.c * a(p, q) + first.s * a(q, q);
  const double gap =
      (first.c * a(q, q) - first.s * a(p, q)) - (first.c * a(p, p) + first.s * a(q, p));
  const double tangent = off == 0 ? 0 : 2 * off / (gap + copysign(hypot(gap, 2 * off), gap));
  const double cosine = 1 / sqrt(1 + tangent * tangent);
  const Rotation right{cosine, tangent * cosine};
  const Rotation left{first.c * right.c + first.s * right.s, first.c * right.s - first.s * right.c};
  team.each(a.cols, [&](int col) { left.apply(a.transposed(), col, p, q); });
  team.each(a.cols, [&](int row) {
    right.apply(a, row, p, q);
    right.apply(v, row, p, q);
    if (row == p || row == q) a(row, p + q - row) = 0;
  });
  team.each(u.rows, [&](int row) { left.apply(u, row, p, q); });
}

/// Makes the top square of `a` diagonal, while u a v' stays the same; `v` starts as the identity.
/// Returns whether it has converged.
template <class Team>
SPILLWAY_PORTABLE bool diagonalise(const Team& team, const Work& a, const Work& u, const Work& v) {
  constexpr int most_sweeps = 60;
  constexpr double negligible = 0x1p-54;
  fill(team, v, [](int row, int col) { return row == col ? 1 : 0; });
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    bool is_diagonal = true;
    for (int p = 0; p < a.cols; ++p) {
      for (int q = p + 1; q < a.cols; ++q) {
        if (fabs(a(p, q)) <= negligible && fabs(a(q, p)) <= negligible) continue;
        is_diagonal = false;
        rotate(team, a, p, q, u, v);
      }
    }
    if (is_diagonal) return true;
  }
  return false;
}

/// The place of `key(i)` in an ascending, stable order of so many.
template <class Key>
SPILLWAY_PORTABLE int place_of(int i, int count, const Key& key) {
  int place = 0;
  for (int j = 0; j < count; ++j) place += key(j) < key(i) || (key(j) == key(i) && j < i) ? 1 : 0;
  return place;
}

template <class Team, class T>
SPILLWAY_PORTABLE int qr(const Team& team, const Item<T>& item, Room room) {
  const Work a = room.grid<double>(item.job.problem.rows, item.job.problem.cols);
  fill(team, a, [&](int row, int col) { return item.a(row, col); });
  const int unit = normalise(team, a);
  if (unit == factor::exponent_of_infinity) return not_finite;
  const Work q = triangulate(team, a, room);
  const auto sign = [&](int j) { return a(j, j) < 0 ? -1 : 1; };
  fill(team, item.output(0, q.rows, q.cols),
       [&](int row, int col) { return sign(col) * q(row, col); });
  fill(team, item.output(1, q.cols, a.cols), [&](int row, int col) {
    return row <= col ? factor::times_two_to(sign(row) * a(row, col), unit) : 0;
  });
  return 0;
}

template <class Team, class T>
SPILLWAY_PORTABLE int eigh(const Team& team, const Item<T>& item, Room room) {
  const int n = item.job.problem.rows;
  const Work a = room.grid<double>(n, n);
  const Work v = room.grid<double>(n, n);
  fill(team, a, [&](int row, int col) { return row >= col ? item.a(row, col) : item.a(col, row); });
  const int unit = normalise(team, a);
  if (unit == factor::exponent_of_infinity) return not_finite;
  if (!diagonalise(team, a, room.grid<double>(0, n), v)) return no_convergence;
  team.each(n, [&](int i) {
    const int place = place_of(i, n, [&](int j) { return a(j, j); });
    item.output(0, 1, n)(0, place) = static_cast<T>(factor::times_two_to(a(i, i), unit));
    for (int row = 0; row < n; ++row) item.output(1, n, n)(row, place) = static_cast<T>(v(row, i));
  });
  return 0;
}

template <class Team, class T>
SPILLWAY_PORTABLE int svd(const Team& team, const Item<T>& item, Room room) {
  const Factor& problem = item.job.problem;
  const bool is_wide = problem.rows < problem.cols;
  const int n = is_wide ? problem.rows : problem.cols;
  const Work a = room.grid<double>(is_wide ? problem.cols : problem.rows, n);
  fill(team, is_wide ? a.transposed() : a, [&](int row, int col) { return item.a(row, col); });
  const int unit = normalise(team, a);
  if (unit == factor::exponent_of_infinity) return not_finite;
  const Work u = triangulate(team, a, room);
  const Work v = room.grid<double>(n, n);
  if (!diagonalise(team, a, u, v)) return no_convergence;
  const Grid<T> left = item.output(0, problem.rows, n);
  const Grid<T> right = item.output(2, n, problem.cols).transposed();
  const Grid<T> for_u = is_wide ? right : left;
  const Grid<T> for_v = is_wide ? left : right;
  team.each(n, [&](int i) {
    const int place = place_of(i, n, [&](int j) { return -fabs(a(j, j)); });
    item.output(1, 1, n)(0, place) = static_cast<T>(factor::times_two_to(fabs(a(i, i)), unit));
    for (int row = 0; row < u.rows; ++row) {
      for_u(row, place) = static_cast<T>(a(i, i) < 0 ? -u(row, i) : u(row, i));
    }
    for (int row = 0; row < n; ++row) for_v(row, place) = static_cast<T>(v(row, i));
  });
  return 0;
}

}  // namespace spillway::kernels::batch
