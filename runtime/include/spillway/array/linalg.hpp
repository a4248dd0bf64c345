// Solves and factorisations of the matrices in an array's last two axes. They have the conventions
// and the errors of <spillway/linalg.hpp>, and one matrix that fails does so for the whole result.
// Integers give `float64`, and 16-bit reals are worked on in `float`.
#pragma once

#include <optional>
#include <spillway/array/array.hpp>
#include <spillway/array/reductions.hpp>
#include <spillway/linalg.hpp>

namespace spillway {

/// The axes before the last two are broadcast. A `b` of one axis is one column for all of `a`.
[[nodiscard]] SPILLWAY_API Array solve(Array a, Array b, const SolveOptions& options = {});
[[nodiscard]] SPILLWAY_API Array inverse(Array squares, const SolveOptions& options = {});
[[nodiscard]] SPILLWAY_API Array cholesky(Array squares, const SolveOptions& options = {});

struct LogDetArrays {
  Array sign, log_abs;
};
[[nodiscard]] SPILLWAY_API LogDetArrays log_det(Array squares);
[[nodiscard]] SPILLWAY_API Array det(const Array& squares);

/// Whether orthogonal factors have only the columns that are needed, or are square.
enum class FactorShape : unsigned char { thin, square };

struct QrArrays {
  Array q, r;
};
[[nodiscard]] SPILLWAY_API QrArrays qr(Array matrices, FactorShape shape = FactorShape::thin);

struct EighArrays {
  Array values, vectors;
};
[[nodiscard]] SPILLWAY_API EighArrays eigh(Array squares);

struct SvdArrays {
  Array u, s, vt;
};
[[nodiscard]] SPILLWAY_API SvdArrays svd(Array matrices, FactorShape shape = FactorShape::thin);

// Singular values of up to `tolerance` times the largest count as 0. That is one number, or an
// array with one for each matrix. Its default is that of a matrix's `pinv`.
[[nodiscard]] SPILLWAY_API Array pinv(const Array& matrices,
                                      std::optional<ArrayOrScalar> tolerance = {});
[[nodiscard]] SPILLWAY_API Array matrix_rank(const Array& matrices,
                                             std::optional<ArrayOrScalar> tolerance = {});

/// For one matrix `a`, and a `b` of one axis or two.
[[nodiscard]] SPILLWAY_API Array lstsq(const Array& a, const Array& b,
                                       const LstsqOptions& options = {});

/// Diagonal 0 is the main one, and positive ones lie above it. These two keep integers so.
[[nodiscard]] SPILLWAY_API Array diagonal(Array matrices, Index offset = 0);
[[nodiscard]] SPILLWAY_API Array trace(Array matrices, Index offset = 0,
                                       std::optional<DType> type = {});

enum class MatrixNorm : unsigned char {
  frobenius,
  nuclear,  ///< The sum of the singular values.
  // The highest or the lowest of the singular values, or of the sums of sizes down each column or
  // along each row.
  highest_value,
  lowest_value,
  highest_col,
  lowest_col,
  highest_row,
  lowest_row
};
[[nodiscard]] SPILLWAY_API Array matrix_norm(Array matrices,
                                             MatrixNorm kind = MatrixNorm::frobenius,
                                             const ReduceOptions& options = {});

}  // namespace spillway
