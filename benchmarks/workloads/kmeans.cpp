#include "workloads/kmeans.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "reference.hpp"

namespace bench {
namespace {

using PerCentre = std::array<double, centre_count>;

// Each cluster's sum and then its count, and after all of those, a slack for each: rounding may
// give a point to any centre that is almost as near as the nearest.
template <sw::Real T>
Vector assign_on_host(sw::Runtime& rt, const sw::Matrix<T>& X, const Vector& centres) {
  const Index cols = X.cols();
  std::vector<PerCentre> columns(cols);
  PerCentre squares{};
  for (Index k = 0; k < centre_count; ++k) {
    for (Index j = 0; j < cols; ++j) {
      columns[j][k] = centres[k * cols + j];
      squares[k] += columns[j][k] * columns[j][k];
    }
  }
  const double longest = std::ranges::max(squares);
  const double precision = (4 + root(cols) / 4) * std::numeric_limits<T>::epsilon();

  const auto add = [&](Vector& sums, Index /*i*/, std::span<const T> row) {
    PerCentre distances = squares;
    double square = 0;
    for (Index j = 0; j < cols; ++j) {
      const double cell = row[j];
      square += cell * cell;
      for (Index k = 0; k < centre_count; ++k) distances[k] -= 2 * cell * columns[j][k];
    }
    const Index nearest = std::ranges::min_element(distances) - distances.begin();
    const auto part = [&](Index k) { return std::span{sums}.subspan(k * (cols + 1), cols + 1); };
    add_scaled(part(nearest), 1, row);
    part(nearest).back() += 1;

    const double reach =
        distances[nearest] + precision * (longest + 2 * std::sqrt(square * longest));
    const auto is_near = [=](double distance) { return distance <= reach; };
    if (std::ranges::count_if(distances, is_near) == 1) return;
    for (Index k = 0; k < centre_count; ++k) {
      if (!is_near(distances[k])) continue;
      const std::span slack = part(centre_count + k);
      for (Index j = 0; j < cols; ++j) slack[j] += std::abs(row[j]);
      slack.back() += 1;
    }
  };
  return sum_over_rows(rt, 2 * centre_count * (cols + 1), add, X);
}

// The largest error beyond the slack, for each point of its cluster.
template <sw::Real T>
double step_error(sw::Runtime& rt, const sw::Matrix<T>& X, const Vector& before,
                  const Vector& after, const Vector& counts) {
  const Index cols = X.cols();
  const Vector sums = assign_on_host(rt, X, before);
  double worst = 0;
  for (Index k = 0; k < centre_count; ++k) {
    const double* const expected = &sums[k * (cols + 1)];
    const double* const slack = &sums[(centre_count + k) * (cols + 1)];
    const auto compare = [&](double got, Index j) {
      const double excess = std::abs(got - expected[j]) - slack[j];
      worst = worse(worst, excess / std::max(1.0, expected[cols]));
    };
    compare(counts.at(k), cols);
    for (Index j = 0; j < cols; ++j) {
      const double cell = after.at(k * cols + j);
      compare(cell * counts[k], j);
      if (counts[k] == 0) worst = worse(worst, std::abs(cell - before[k * cols + j]));
    }
  }
  return worst;
}

}  // namespace

template <sw::Real T>
Problem<T> kmeans(sw::Runtime& rt, Shape shape) {
  const auto X = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto C = rt.random_normal<T>(centre_count, shape.cols, 2).eval();
  const auto start = [=, &rt] {
    const auto [centres, counts] = lloyd_step(rt, X, C);
    return Results<T>{centres, counts};
  };
  const auto error = [=, &rt](const Results<T>& got) {
    const Vector before = to_host(C);  // One at a time, so that all ranks read in the same order.
    const Vector after = to_host(got[0]);
    return step_error(rt, X, before, after, to_host(got[1]));
  };
  return {start, error, shape.rows / centre_count};
}

template Problem<float> kmeans<float>(sw::Runtime&, Shape);
template Problem<double> kmeans<double>(sw::Runtime&, Shape);

}  // namespace bench
