// Moving and scaling points so that sums of their squares neither cancel nor leave the type's
// range.
#pragma once

#include <optional>
#include <spillway/matrix.hpp>
#include <string_view>

namespace spillway::algorithms {

/// A power of two that brings `magnitude` near 1, or as near as a `T` can.
template <Real T>
[[nodiscard]] double unit_scale(double magnitude);

/// A power of two with which sums of the squares of such cells stay in range. Mostly 1.
template <Real T>
[[nodiscard]] double safe_scale(double magnitude);

/// For distances among `points`.
/// @throws NumericError if that scale would lose their small cells' squares even in `double`.
template <Real T>
void check_squares(std::string_view operation, const Matrix<T>& points, double scale);

/// The largest magnitude of a cell. @throws NumericError, with both names, unless it is finite.
template <Real T>
[[nodiscard]] double largest_cell(std::string_view operation, std::string_view name,
                                  const Matrix<T>& matrix);

/// The matrix itself for a factor of 1.
template <Real T>
[[nodiscard]] Matrix<T> scaled(const Matrix<T>& matrix, double factor);

/// Each row less `origin`, if there is one. A sparse matrix stays so, and fills only the columns in
/// which that is not 0.
template <Real T>
[[nodiscard]] Matrix<T> shifted(const Matrix<T>& matrix, const std::optional<Matrix<T>>& origin);

/// Coordinates that suit some points: they are scaled, and then shifted.
template <Real T>
struct Frame {
  double scale = 1;
  /// A row. There is none unless the points are far from 0 for their spread.
  std::optional<Matrix<T>> origin;

  /// Takes one pass over the points. The scale also suits cells up to `other_magnitude`.
  /// @throws as `largest_cell`.
  [[nodiscard]] static Frame of(std::string_view operation, std::string_view name,
                                const Matrix<T>& points, double other_magnitude = 0);

  [[nodiscard]] Matrix<T> into(const Matrix<T>& points) const {
    return shifted(scaled(points, scale), origin);
  }
  /// Of dense points.
  [[nodiscard]] Matrix<T> out_of(const Matrix<T>& points) const;
};

}  // namespace spillway::algorithms
