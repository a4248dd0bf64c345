// Plain host arithmetic in `double`, for checking results. Matrices are read a panel of rows at a
// time on a few threads, so the host never holds a large one whole.
#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "workload.hpp"

namespace bench {

using Vector = std::vector<double>;

[[nodiscard]] inline double root(Index n) { return std::sqrt(static_cast<double>(n)); }

/// The larger of two errors, or NaN if either is.
[[nodiscard]] inline double worse(double a, double b) { return a > b || std::isnan(a) ? a : b; }

/// The largest difference, over the largest expected cell or `typical`, whichever is more.
/// `typical` keeps a sum that happens to cancel from inflating the error.
/// @throws std::length_error if the sizes differ.
[[nodiscard]] double relative_error(const Vector& got, const Vector& expected, double typical);

/// A fixed random vector whose length is about 1.
[[nodiscard]] Vector random_probe(Index size);

/// Calls `visit` with each index in [0, count), on a few threads.
void for_each_index(Index count, const std::function<void(Index)>& visit);

/// Calls `visit` with each panel of a matrix's rows, on a few threads.
void for_each_panel(Shape shape, const std::function<void(sw::Range)>& visit);

/// Gives `add` each panel and `size` zeros to add to, and returns the total over the panels.
[[nodiscard]] Vector sum_over_panels(Shape shape, Index size,
                                     const std::function<void(sw::Range, Vector&)>& add);

template <sw::Real T>
[[nodiscard]] Vector to_host(const sw::Matrix<T>& matrix) {
  const std::vector<T> cells = matrix.to_vector();
  return {cells.begin(), cells.end()};
}

/// Calls `visit(index, cells)` for each of the rows, in order.
template <sw::Real T, class Visit>
void for_each_row(const sw::Matrix<T>& matrix, sw::Range rows, const Visit& visit) {
  const std::vector<T> panel = matrix.slice(rows).to_vector();
  const Index cols = matrix.cols();
  for (Index i = rows.begin; i < rows.end; ++i) {
    visit(i, std::span<const T>{panel}.subspan((i - rows.begin) * cols, cols));
  }
}

template <sw::Real T>
[[nodiscard]] double dot(std::span<const T> row, const Vector& vector) {
  double total = 0;
  for (std::size_t j = 0; j < row.size(); ++j) total += row[j] * vector.at(j);
  return total;
}

template <sw::Real T>
void add_scaled(Vector& total, double factor, std::span<const T> row) {
  for (std::size_t j = 0; j < row.size(); ++j) total[j] += factor * row[j];
}

/// X v.
template <sw::Real T>
[[nodiscard]] Vector times(const sw::Matrix<T>& X, const Vector& v) {
  Vector product(X.rows());
  for_each_panel({X.rows(), X.cols()}, [&](sw::Range rows) {
    for_each_row(X, rows, [&](Index i, std::span<const T> row) { product[i] = dot(row, v); });
  });
  return product;
}

/// X' X v.
template <sw::Real T>
[[nodiscard]] Vector gram_times(const sw::Matrix<T>& X, const Vector& v) {
  return sum_over_panels({X.rows(), X.cols()}, X.cols(), [&](sw::Range rows, Vector& sums) {
    for_each_row(X, rows,
                 [&](Index /*i*/, std::span<const T> row) { add_scaled(sums, dot(row, v), row); });
  });
}

}  // namespace bench
