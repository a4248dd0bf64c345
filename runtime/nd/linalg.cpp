// What follows from the factorisations, and diagonals.
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/api/tolerances.hpp"
#include "runtime/nd/batches.hpp"
#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

/// An SVD in `double`, and which of its values count.
struct Spectrum {
  Spectrum(const char* name, const Array& matrices, std::optional<ArrayOrScalar> tolerance) {
    check_ndim_at_least(name, matrices, 2);
    const DType wide = kernels::arithmetic_type(real_or_double(matrices.dtype()));
    const auto [shorter, longer] = std::minmax({matrices.extent(-2), matrices.extent(-1)});
    const ArrayOrScalar given =
        tolerance ? std::move(*tolerance)
                  : runtime::value_tolerance(info_of(wide).epsilon, shorter, longer);
    parts = svd(matrices.cast(DType::float64));
    const Array share =
        as_array(name, given, DType::float64, matrix_in(name, matrices).node->engine());
    counts = parts.s > expand_dims(share, -1) * parts.s[{ellipsis, Slice{.stop = 1}}];
  }

  SvdArrays parts;
  Array counts;
};

}  // namespace

Array pinv(const Array& matrices, std::optional<ArrayOrScalar> tolerance) {
  const Spectrum spectrum("pinv", matrices, std::move(tolerance));
  const auto& [u, s, vt] = spectrum.parts;
  const Array scales = expand_dims(where(spectrum.counts, 1 / s, 0), -2);
  return matmul(matrix_transpose(vt) * scales, matrix_transpose(u))
      .cast(real_or_double(matrices.dtype()));
}

Array matrix_rank(const Array& matrices, std::optional<ArrayOrScalar> tolerance) {
  return count_nonzero(Spectrum("matrix_rank", matrices, std::move(tolerance)).counts, -1);
}

Array lstsq(const Array& a, const Array& b, const LstsqOptions& options) {
  check_together("lstsq", a, b);
  if (a.ndim() != 2 || b.ndim() < 1 || b.ndim() > 2 || a.extent(0) != b.extent(0)) {
    throw ShapeError{fmt::format("lstsq: a is {} and b is {}; a must be one matrix, as high as b",
                                 describe(a), describe(b))};
  }
  const DType type = real_or_double(result_type(a.dtype(), b.dtype()));
  const auto matrix_of = [&](const Array& array) {
    return to_matrix(open("lstsq", array.cast(kernels::arithmetic_type(type))), {0},
                     axes_between(1, array.ndim()));
  };
  Shape shape = b.shape();
  shape[0] = a.extent(1);
  return wrap("lstsq", from_matrix(detail::lstsq(matrix_of(a), matrix_of(b), options), shape, {0},
                                   axes_between(1, b.ndim())))
      .cast(type);
}

Array diagonal(Array matrices, Index offset) {
  check_ndim_at_least("diagonal", matrices, 2);
  const Index m = matrices.extent(-2);
  const Index n = matrices.extent(-1);
  const Index top = offset < -m ? m : std::max<Index>(-offset, 0);
  const Index left = std::clamp<Index>(offset, 0, n);
  const Index length = std::min(m - top, n - left);
  const Shape shape = followed_by(batch_shape_of(matrices), {length});
  if (length > 1 && product_of(shape) == length) {
    const int last = matrices.ndim() - 1;
    detail::Handle square = detail::slice(
        to_matrix(open("diagonal", std::move(matrices)), axes_between(0, last), {last}),
        {top, top + length}, {left, left + length});
    return wrap("diagonal",
                from_matrix(detail::diag(std::move(square)), shape, axes_between(0, last), {}));
  }
  const Shape flat = followed_by(batch_shape_of(matrices), {m * n});
  const Index first = top * n + left;
  return reshape(std::move(matrices),
                 flat)[{ellipsis, Slice{first, first + length * (n + 1), n + 1}}];
}

Array trace(Array matrices, Index offset, std::optional<DType> type) {
  check_ndim_at_least("trace", matrices, 2);
  return sum(diagonal(std::move(matrices), offset), -1, {.type = type});
}

Array matrix_norm(Array matrices, MatrixNorm kind, const ReduceOptions& options) {
  check_ndim_at_least("matrix_norm", matrices, 2);
  const auto norms = [&]() -> Array {
    constexpr double highest = std::numeric_limits<double>::infinity();
    const auto of_values = [&](double order) {
      return vector_norm(svd(matrices).s, -1, {.order = order});
    };
    const auto of_sums = [&](int axis, double order) {
      return vector_norm(vector_norm(matrices, axis, {.order = 1}), -1, {.order = order});
    };
    switch (kind) {
      case MatrixNorm::frobenius: return vector_norm(matrices, {-2, -1});
      case MatrixNorm::nuclear: return of_values(1);
      case MatrixNorm::highest_value: return of_values(highest);
      case MatrixNorm::lowest_value: return of_values(-highest);
      case MatrixNorm::highest_col: return of_sums(-2, highest);
      case MatrixNorm::lowest_col: return of_sums(-2, -highest);
      case MatrixNorm::highest_row: return of_sums(-1, highest);
      case MatrixNorm::lowest_row: return of_sums(-1, -highest);
    }
    throw ArgumentError{"matrix_norm: there is no such kind of norm"};
  }();
  return options.keepdims ? expand_dims(norms, {-2, -1}) : norms;
}

}  // namespace spillway
