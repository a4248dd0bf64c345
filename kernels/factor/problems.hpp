// Factorisations of one dense block, less the addresses. Outputs are row-major.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "kernels/strides.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels {

/// Solves input 0 (n x n) times x = input 1 (n x k). The output is x's transpose.
struct SolveProblem {
  static constexpr std::string_view kernel_name = "solve";
  /// Beyond this, LAPACK's and cuSOLVER's 32-bit offsets overflow.
  static constexpr Index max_cells = (Index{1} << 31U) - 1;

  ElementType type = ElementType::float64;
  int n = 0;
  int k = 0;
  Strides a;
  Strides b;
  double tolerance = 0;             ///< The least reciprocal condition number, after equilibration.
  std::size_t workspace_bytes = 0;  ///< The back end's own.
};

namespace factor {

/// () -> so many `probe_cell`s, from the `first` on.
struct Probe {
  static constexpr std::string_view kernel_name = "probe";

  Index first = 0, count = 0;
};

enum class Routine : std::uint8_t {
  qr,          ///< (a) -> (r, and q if `forms_q`), both thin.
  cholesky,    ///< (a, perhaps a sum to subtract from it) -> its lower factor.
  triangular,  ///< (a, a triangle t, perhaps such a sum) -> the x with t x = a, or with x t = a.
  eigh,        ///< (a) -> (the values, a vector in each row).
  svd,         ///< (a square a) -> (u, s, vt).
  /// (sums, y, w, roots) -> a cell of 1, unless a = l l', of side `rows`, is too near singular.
  /// `roots` are those of a's diagonal, and `sums` those of each row's sizes once that is scaled to
  /// 1. The others come from solving l' v = `probe_cell`s, l w = roots * roots * v, and l' y = w.
  condition
};

struct Problem {
  /// In the order of `Routine`.
  static constexpr std::array<std::string_view, 6> kernel_names{
      "qr", "cholesky", "triangular solve", "eigh", "svd", "condition"};
  /// Beyond this side, the workspaces of LAPACK and cuSOLVER overflow their 32-bit sizes.
  static constexpr Index longest_side = 23000;

  Routine routine = Routine::qr;
  ElementType type = ElementType::float64;
  int rows = 0, cols = 0;
  Strides a{};
  bool subtracts = false;

  Strides triangle{};
  bool upper = false, on_right = false;

  bool forms_q = false;
  /// So many of the first columns must each stand out from the earlier ones by `tolerance`.
  int independent_cols = 0;
  /// For Cholesky of a whole matrix, and `condition`, the least reciprocal condition number.
  double tolerance = 0;

  /// The call that errors name. If it is empty the task gives no verdict, so it can be batched and
  /// holds no stream up; NaN and infinity then show in its first output, for a later task to find.
  std::string_view operation{};
  Index first_place = 0;       ///< Of the block's diagonal in its matrix's.
  bool cols_are_rows = false;  ///< To the user.

  std::size_t workspace_bytes = 0;  ///< The back end's own.

  [[nodiscard]] std::size_t kernel_index() const { return static_cast<std::size_t>(routine); }
  [[nodiscard]] int shorter_side() const { return rows < cols ? rows : cols; }
  [[nodiscard]] int triangle_side() const { return on_right ? cols : rows; }
  /// With no verdict to give, a triangle that has no padding needs no copy.
  [[nodiscard]] bool reads_triangle_in_place() const {
    return operation.empty() && triangle.row * triangle.col == triangle_side() &&
           (triangle.row == 1 || triangle.col == 1);
  }
};

}  // namespace factor
}  // namespace spillway::kernels
