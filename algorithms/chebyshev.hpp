#pragma once

#include <algorithm>
#include <cmath>
#include <spillway/algorithms.hpp>
#include <spillway/cellwise.hpp>
#include <utility>

namespace spillway::algorithms {

/// The Chebyshev polynomial that stays within [-1, 1] on an interval, and rises fastest above it.
/// Its degree is odd, so it keeps the order of the values above, and puts none from below there.
struct Chebyshev {
  Index degree = 1;
  double middle = 0, radius = 1;

  /// One that lifts the values from `lowest_wanted` to `highest` above those down to `lowest`. It
  /// has the highest degree, up to `most_degree`, with which it stays within `most_value`.
  [[nodiscard]] static Chebyshev lifting(double lowest, double lowest_wanted, double highest,
                                         Index most_degree, double most_value) {
    for (Index degree = (most_degree - 1) | 1; degree > 1 && lowest < lowest_wanted; degree -= 2) {
      // The lowest wanted value becomes cosh(1).
      const double radius =
          (lowest_wanted - lowest) / (1 + std::cosh(1 / static_cast<double>(degree)));
      const double reach = std::acosh((highest - lowest) / radius - 1);
      if (static_cast<double>(degree) * reach <= std::acosh(most_value)) {
        return {degree, lowest + radius, radius};
      }
    }
    return {};
  }

  /// Where it has a value above 1, and its slope there.
  [[nodiscard]] std::pair<double, double> place_and_slope(double value) const {
    const auto n = static_cast<double>(degree);
    const double reach = std::acosh(value) / n;
    return {middle + radius * std::cosh(reach),
            n * std::sinh(n * reach) / (radius * std::sinh(reach))};
  }

  /// The polynomial of `sign` times an operator, times x. It reads nothing, and all of its steps
  /// but the first have one schedule.
  template <Real T>
  [[nodiscard]] Matrix<T> times(const Operator<T>& apply, double sign, const Matrix<T>& x) const {
    Matrix<T> before = x;
    Matrix<T> now = (apply(x) - sign * middle * x) / (sign * radius);
    for (Index i = 1; i < degree; ++i) {
      now.eval();
      Matrix<T> next = (apply(now) - sign * middle * now) / (sign * radius / 2) - before;
      before = std::exchange(now, std::move(next));
    }
    return now;
  }
};

}  // namespace spillway::algorithms
