// Products, solves and factorisations. All but `matmul` make sparse operands dense. NaN or infinity
// in an operand of theirs is a `NumericError`, which like their others is thrown by reading a
// result.
#pragma once

#include <array>
#include <optional>
#include <spillway/matrix.hpp>

namespace spillway {

enum class Triangle { lower, upper };

/// For the solves and factorisations that may find a matrix singular.
struct SolveOptions {
  /// How close to singular a matrix may be, at least 0 and below 1; each function says what it is
  /// compared with. With 0 only a pivot of exactly 0 fails, as inverse iteration needs.
  std::optional<double> tolerance{};
};

struct LstsqOptions {
  std::optional<double> tolerance{};  ///< As in `SolveOptions`.
  /// Columns may then depend on each other, and the result is `matmul(pinv(a), b)`: the shortest of
  /// the best solutions.
  bool shortest = false;
};

namespace detail {
SPILLWAY_API Handle solve(Handle a, Handle b, const SolveOptions& options);
SPILLWAY_API Handle solve_triangular(const Handle& a, const Handle& b, Triangle triangle);
SPILLWAY_API Handle lstsq(const Handle& a, const Handle& b, const LstsqOptions& options);
SPILLWAY_API Handle pinv(const Handle& matrix, const SolveOptions& options);
SPILLWAY_API Index rank(const Handle& matrix, const SolveOptions& options);
SPILLWAY_API Handle cholesky(const Handle& matrix, const SolveOptions& options);
SPILLWAY_API std::array<Handle, 2> eigh(const Handle& matrix);
SPILLWAY_API std::array<Handle, 2> qr(const Handle& matrix);
SPILLWAY_API std::array<Handle, 3> svd(const Handle& matrix);
}  // namespace detail

/// An ascending column of eigenvalues, and a unit eigenvector in each column.
template <Real T>
struct Eigh {
  Matrix<T> values, vectors;
};

/// Thin factors. No cell of `r`'s diagonal is negative.
template <Real T>
struct Qr {
  Matrix<T> q, r;
};

/// Thin factors. `s` is a descending column.
template <Real T>
struct Svd {
  Matrix<T> u, s, vt;
};

/// The matrix product. Transposed operands cost nothing, and a product with a vector fuses with
/// the work around it. Sums of 16-bit reals run in `float`, and those of integers wrap around.
/// @throws ShapeError if the inner extents differ.
template <Element T>
[[nodiscard]] Matrix<T> matmul(Matrix<T> left, Matrix<T> right) {
  return detail::Access::wrap<T>(
      detail::matmul(detail::Access::take(left), detail::Access::take(right)));
}

/// The x with `matmul(a, x)` equal to `b`, by LU with pivoting, at any size.
/// Reading the result throws `NumericError` if `a` is singular: if, with its rows and columns
/// scaled alike, its reciprocal condition number is below the tolerance, by default the epsilon of
/// `T`.
/// @throws ShapeError if `a` is not square, or `b` has another height.
template <Real T>
[[nodiscard]] Matrix<T> solve(Matrix<T> a, Matrix<T> b, const SolveOptions& options = {}) {
  using detail::Access;
  return Access::wrap<T>(detail::solve(Access::take(a), Access::take(b), options));
}

/// The same for one triangle of `a`, whose other cells are ignored. It works tile by tile, at any
/// size. A zero on the diagonal is a `NumericError`.
template <Real T>
[[nodiscard]] Matrix<T> solve_triangular(Matrix<T> a, Matrix<T> b, Triangle triangle) {
  using detail::Access;
  return Access::wrap<T>(detail::solve_triangular(Access::peek(a), Access::peek(b), triangle));
}

/// The x that makes each column of `matmul(a, x) - b` shortest, by QR; for a wide `a`, the shortest
/// x that makes them 0. A column of a tall `a`, or a row of a wide one, that depends on the earlier
/// ones to within the tolerance is a `NumericError`. By default that is the epsilon of `T` times
/// the shorter side, or times 32 if that is more.
/// @throws ShapeError if the heights differ.
template <Real T>
[[nodiscard]] Matrix<T> lstsq(Matrix<T> a, Matrix<T> b, const LstsqOptions& options = {}) {
  using detail::Access;
  return Access::wrap<T>(detail::lstsq(Access::peek(a), Access::peek(b), options));
}

/// The pseudo-inverse, from `svd` in `double`. Singular values of up to the tolerance times the
/// largest count as 0. Its default is that of `lstsq`, or the epsilon of `double` times the longer
/// side if that is more.
template <Real T>
[[nodiscard]] Matrix<T> pinv(Matrix<T> matrix, const SolveOptions& options = {}) {
  return detail::Access::wrap<T>(detail::pinv(detail::Access::peek(matrix), options));
}

/// The number of singular values that `pinv` would keep. It waits for them.
template <Real T>
[[nodiscard]] Index rank(Matrix<T> matrix, const SolveOptions& options = {}) {
  return detail::rank(detail::Access::peek(matrix), options);
}

template <class A, class B>
  requires detail::MixedMatrices<A, B>
detail::MustCast matmul(A, B) = delete;  // use cast<T>()
template <class A, class B>
  requires detail::MixedMatrices<A, B>
detail::MustCast solve(A, B, const SolveOptions& = {}) = delete;  // use cast<T>()
template <class A, class B>
  requires detail::MixedMatrices<A, B>
detail::MustCast solve_triangular(A, B, Triangle) = delete;  // use cast<T>()
template <class A, class B>
  requires detail::MixedMatrices<A, B>
detail::MustCast lstsq(A, B, const LstsqOptions& = {}) = delete;  // use cast<T>()

/// The lower factor of a symmetric matrix, of which only the lower triangle is read. It works tile
/// by tile, at any size. A matrix that is not positive definite, is a `NumericError`. So is one
/// whose reciprocal condition number, with its diagonal scaled to 1, is below the tolerance, by
/// default the epsilon of `T`.
/// @throws ShapeError if it is not square.
template <Real T>
[[nodiscard]] Matrix<T> cholesky(Matrix<T> matrix, const SolveOptions& options = {}) {
  return detail::Access::wrap<T>(detail::cholesky(detail::Access::peek(matrix), options));
}

/// Of a symmetric matrix, of which only the lower triangle is read. One device takes it whole.
/// @throws ShapeError if it is not square.
template <Real T>
[[nodiscard]] Eigh<T> eigh(Matrix<T> matrix) {
  const auto [values, vectors] = detail::eigh(detail::Access::peek(matrix));
  return {detail::Access::wrap<T>(values), detail::Access::wrap<T>(vectors)};
}

/// By Cholesky QR, repeated until Q is measured to be orthogonal, for which the call waits. A
/// matrix that is small, nearly square or nearly rank-deficient takes Householder reflections, in a
/// tree over the blocks. The longer side may have any length; a few squares of the shorter one must
/// fit one device. All that holds for `lstsq` and `svd` too.
template <Real T>
[[nodiscard]] Qr<T> qr(Matrix<T> matrix) {
  const auto [q, r] = detail::qr(detail::Access::peek(matrix));
  return {detail::Access::wrap<T>(q), detail::Access::wrap<T>(r)};
}

template <Real T>
[[nodiscard]] Svd<T> svd(Matrix<T> matrix) {
  const auto [u, s, vt] = detail::svd(detail::Access::peek(matrix));
  return {detail::Access::wrap<T>(u), detail::Access::wrap<T>(s), detail::Access::wrap<T>(vt)};
}

}  // namespace spillway
