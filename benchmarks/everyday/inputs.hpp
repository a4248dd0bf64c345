// The everyday programs' sizes and inputs, which peers/torch_families/inputs.py repeats.
#pragma once

#include <algorithm>
#include <cmath>
#include <spillway/spillway.hpp>

namespace bench {
namespace sw = spillway;
}  // namespace bench

namespace bench::everyday {

using sw::Index;
using Doubles = sw::Matrix<double>;
using Floats = sw::Matrix<float>;
using Indices = sw::Matrix<Index>;

class Inputs {
 public:
  /// `scale` multiplies the number of cells.
  Inputs(sw::Runtime& runtime, double scale) : rt_(&runtime), scale_(scale) {}

  [[nodiscard]] sw::Runtime& rt() const { return *rt_; }

  /// The one extent that grows, and one of two that do.
  [[nodiscard]] Index tall(double n, Index least = 64) const {
    return std::max(least, static_cast<Index>(n * scale_));
  }
  [[nodiscard]] Index side(double n, Index least = 64) const {
    return std::max(least, static_cast<Index>(n * std::sqrt(scale_)));
  }

  /// One of three.
  [[nodiscard]] Index edge(double n, Index least = 16) const {
    return std::max(least, static_cast<Index>(std::lround(n * std::cbrt(scale_))));
  }

  template <sw::Real T>
  [[nodiscard]] sw::Matrix<T> uniform(Index rows, Index cols, int seed, double low = -1,
                                      double high = 1) const {
    return (hashed(rows, cols, seed) * (high - low) + low).cast<T>().eval();
  }

  /// A column of numbers below `count`.
  [[nodiscard]] Indices integers(Index rows, Index count, int seed) const;

  /// Each row has `each` entries in scattered columns. Duplicates add up.
  template <sw::Real T>
  [[nodiscard]] sw::Matrix<T> scattered(Index rows, Index cols, Index each, int seed, double low,
                                        double high) const {
    const Index n = rows * each;
    return from_coo(rows, cols, floor_div(rt_->arange<Index>(n), each), integers(n, cols, seed),
                    uniform<T>(n, 1, seed + 1, low, high))
        .eval();
  }

  /// Symmetric, with eigenvalues in about [margin - 1, margin + 1].
  [[nodiscard]] Doubles definite(Index n, double margin) const;

 private:
  /// In [0, 1).
  [[nodiscard]] Doubles hashed(Index rows, Index cols, int seed) const;

  sw::Runtime* rt_;
  double scale_;
};

}  // namespace bench::everyday
