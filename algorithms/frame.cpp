#include "algorithms/frame.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <spillway/spillway.hpp>

#include "algorithms/small.hpp"

namespace spillway::algorithms {
namespace {

/// The squared length of the mean, over the total variance, up to which points are left in place.
/// That costs their distances four bits, and saves a subtraction in every pass.
constexpr double far_ratio = 16;

/// A column whose squared mean is this many variances is four fifths full already.
constexpr double full_column_ratio = 4;

template <Real T>
Matrix<T> magnitude_of(const Matrix<T>& matrix) {
  return norm(matrix, Axis::whole, std::numeric_limits<double>::infinity());
}

double checked_finite(std::string_view operation, std::string_view name, double magnitude) {
  if (std::isfinite(magnitude)) return magnitude;
  throw NumericError{fmt::format("{}: there is NaN or infinity in {}", operation, name)};
}

}  // namespace

template <Real T>
double unit_scale(double magnitude) {
  constexpr int most = std::numeric_limits<T>::max_exponent - 2;
  return magnitude == 0 ? 1 : std::ldexp(1.0, std::clamp(-std::ilogb(magnitude), -most, most));
}

template <Real T>
double safe_scale(double magnitude) {
  constexpr int safe_exponent = std::numeric_limits<T>::max_exponent / 5;
  const double scale = unit_scale<T>(magnitude);
  if (std::abs(std::ilogb(scale)) <= safe_exponent) return 1;
  // Large cells come down no further than they must, which spares the squares of small ones.
  return scale > 1 ? scale : std::ldexp(scale, safe_exponent - 1);
}

template <Real T>
void check_squares(std::string_view operation, const Matrix<T>& points, double scale) {
  const double least = 0x1p-450 / scale;
  if (scale < 1 && least > std::numeric_limits<T>::min() &&
      any((points != 0) * (abs(points) < least)).item() != 0) {
    throw NumericError{
        fmt::format("{}: cells below {:.3g} are too far from the largest for their squares to be "
                    "added",
                    operation, least)};
  }
}

template <Real T>
double largest_cell(std::string_view operation, std::string_view name, const Matrix<T>& matrix) {
  return checked_finite(operation, name, magnitude_of(matrix).item());
}

template <Real T>
Matrix<T> scaled(const Matrix<T>& matrix, double factor) {
  return factor == 1 ? matrix : matrix * factor;
}

template <Real T>
Matrix<T> shifted(const Matrix<T>& matrix, const std::optional<Matrix<T>>& origin) {
  if (!origin) return matrix;
  if (!matrix.is_sparse()) return matrix - *origin;
  const Matrix<T> ones = runtime_of(matrix).template full<T>(matrix.rows(), 1, 1);
  return matrix - matmul(ones.to_sparse(), origin->to_sparse());
}

template <Real T>
Frame<T> Frame<T>::of(std::string_view operation, std::string_view name, const Matrix<T>& points,
                      double other_magnitude) {
  const Matrix<T> centre = mean(points, per_col);
  const Matrix<T> variance = var(points, per_col);
  const Small sizes(hstack({magnitude_of(points), sum(centre * centre), sum(variance)}));
  const double magnitude = checked_finite(operation, name, sizes(0, 0));
  const double scale = safe_scale<T>(std::max(magnitude, other_magnitude));
  if (scale != 1) {
    return {scale, of(operation, name, points * scale, other_magnitude * scale).origin};
  }
  if (!(sizes(0, 1) > far_ratio * sizes(0, 2))) return {};
  if (!points.is_sparse()) return {1, centre};
  return {1, where(centre * centre > full_column_ratio * variance, centre, 0).eval()};
}

template <Real T>
Matrix<T> Frame<T>::out_of(const Matrix<T>& points) const {
  return scaled(origin ? points + *origin : points, 1 / scale);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `T` is a type's name
#define SPILLWAY_INSTANTIATE(T)                                                       \
  template double unit_scale<T>(double);                                              \
  template double safe_scale<T>(double);                                              \
  template void check_squares(std::string_view, const Matrix<T>&, double);            \
  template double largest_cell(std::string_view, std::string_view, const Matrix<T>&); \
  template Matrix<T> scaled(const Matrix<T>&, double);                                \
  template Matrix<T> shifted(const Matrix<T>&, const std::optional<Matrix<T>>&);      \
  template struct Frame<T>;
// NOLINTEND(bugprone-macro-parentheses)
SPILLWAY_INSTANTIATE(float)
SPILLWAY_INSTANTIATE(double)
#undef SPILLWAY_INSTANTIATE

}  // namespace spillway::algorithms
