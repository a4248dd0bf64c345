// Plain host arithmetic in `double`, for checking results. Large matrices are read a panel of rows
// at a time, which the ranks and then their threads share out, so no host holds one whole. Every
// rank calls the functions that take a runtime or a matrix, on the runtime's thread.
#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <span>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "ranks.hpp"
#include "workload.hpp"

namespace bench {

[[nodiscard]] inline double root(Index n) { return std::sqrt(static_cast<double>(n)); }

/// The larger of two errors, or NaN if either is.
[[nodiscard]] inline double worse(double a, double b) { return a > b || std::isnan(a) ? a : b; }

/// The largest difference, over the largest expected cell or `typical`, whichever is more.
/// `typical` keeps a sum that happens to cancel from inflating the error.
/// @throws std::length_error if the sizes differ.
[[nodiscard]] double relative_error(std::span<const double> got, std::span<const double> expected,
                                    double typical);

/// A fixed random vector whose length is about 1.
[[nodiscard]] Vector random_probe(Index size);

/// This rank's rows of a panel, on the host.
template <sw::Element T>
class LocalRows {
 public:
  LocalRows(const sw::Matrix<T>& matrix, sw::Range panel, sw::Range own)
      : cells_(matrix.slice(panel).to_local_rows(own.end - own.begin)),
        first_(own.begin),
        cols_(matrix.cols()) {}

  /// By its index in the whole matrix.
  [[nodiscard]] std::span<const T> operator[](Index row) const {
    return std::span{cells_}.subspan((row - first_) * cols_, cols_);
  }

 private:
  std::vector<T> cells_;
  Index first_, cols_;
};

/// Adds a run of rows to a vector of sums. Several threads call it at once, each with its own sums.
using AddRows = std::function<void(sw::Range, Vector&)>;

/// `load(panel, own)` reads this rank's rows of a panel, and returns what adds them up. The total
/// has `size` cells, and is the same on every rank.
[[nodiscard]] Vector sum_over_panels(sw::Runtime& rt, Shape shape, Index size,
                                     const std::function<AddRows(sw::Range, sw::Range)>& load);

/// Calls `add(sums, i, row i of each matrix...)` once for each row, on some thread of some rank,
/// and returns the total of the `size` sums. `add` must not call the runtime.
template <class Add, class... T>
[[nodiscard]] Vector sum_over_rows(sw::Runtime& rt, Index size, const Add& add,
                                   const sw::Matrix<T>&... matrices) {
  const Shape shape{std::get<0>(std::tie(matrices...)).rows(), (matrices.cols() + ...)};
  return sum_over_panels(rt, shape, size, [&](sw::Range panel, sw::Range own) -> AddRows {
    // Braces, because they fix the order of the reads.
    std::tuple<LocalRows<T>...> loaded{LocalRows<T>{matrices, panel, own}...};
    return [&add, parts = std::move(loaded)](sw::Range rows, Vector& sums) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        std::apply([&](const auto&... part) { add(sums, i, part[i]...); }, parts);
      }
    };
  });
}

template <sw::Real T>
[[nodiscard]] Vector to_host(const sw::Matrix<T>& matrix) {
  const std::vector<T> cells = matrix.to_vector();
  return {cells.begin(), cells.end()};
}

template <sw::Real T>
[[nodiscard]] double dot(std::span<const T> row, std::span<const double> vector) {
  if (row.size() != vector.size()) throw std::length_error{"a result has the wrong width"};
  double total = 0;
  for (std::size_t j = 0; j < row.size(); ++j) total += row[j] * vector[j];
  return total;
}

template <sw::Real T>
void add_scaled(std::span<double> total, double factor, std::span<const T> row) {
  for (std::size_t j = 0; j < row.size(); ++j) total[j] += factor * row[j];
}

/// X v.
template <sw::Real T>
[[nodiscard]] Vector times(sw::Runtime& rt, const sw::Matrix<T>& X, const Vector& v) {
  const auto add = [&](Vector& sums, Index i, std::span<const T> row) { sums[i] = dot(row, v); };
  return sum_over_rows(rt, X.rows(), add, X);
}

/// X' X v.
template <sw::Real T>
[[nodiscard]] Vector gram_times(sw::Runtime& rt, const sw::Matrix<T>& X, const Vector& v) {
  const auto add = [&](Vector& sums, Index /*i*/, std::span<const T> row) {
    add_scaled(sums, dot(row, v), row);
  };
  return sum_over_rows(rt, X.cols(), add, X);
}

/// The relative error of `C` as A B, through a random vector.
template <sw::Real T>
[[nodiscard]] double product_error(sw::Runtime& rt, const sw::Matrix<T>& C, const sw::Matrix<T>& A,
                                   const sw::Matrix<T>& B) {
  const Vector probe = random_probe(B.cols());
  const Vector expected = times(rt, A, times(rt, B, probe));
  return relative_error(times(rt, C, probe), expected, root(B.rows()));
}

}  // namespace bench
