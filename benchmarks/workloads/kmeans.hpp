#pragma once

#include "workload.hpp"

namespace bench {

inline constexpr Index centre_count = 64;

template <sw::Real T>
struct Clusters {
  sw::Matrix<T> centres, counts;
};

/// Starts one step from the centres in the rows of `C`. One that no point is nearest to stays put.
template <sw::Real T>
Clusters<T> lloyd_step(sw::Runtime& rt, const sw::Matrix<T>& X, const sw::Matrix<T>& C) {
  const auto c2 = sum(C * C, sw::per_row).t();
  const auto labels = argmin(c2 - 2 * matmul(X, C.t()), sw::per_row);
  const auto sums = sum_by_group(X, labels, C.rows());
  const auto counts = sum_by_group(rt.full<T>(X.rows(), 1, 1), labels, C.rows());
  const auto centres = where(counts > 0, sums / counts, C);
  eval(centres, counts);
  return {centres, counts};
}

template <sw::Real T>
Problem<T> kmeans(sw::Runtime& rt, Shape shape);

}  // namespace bench
