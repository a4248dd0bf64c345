// Many matrices of one shape in one task, less the addresses. An output has theirs one after
// another, each row-major.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernels/strides.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::batch {

/// Where the matrices of an input lie.
struct Items {
  Strides first{};
  Index step = 0;  ///< From one to the next. With 0, one serves for all.
};

/// (m x k, k x n) -> m x n. It also takes the types that a `ProductProblem` does not: `Index`, and
/// 16-bit reals, whose results are `float`.
struct Product {
  static constexpr std::string_view kernel_name = "matmul";

  ElementType type = ElementType::float64;  ///< Of the inputs.
  Index count = 1;
  int m = 0, n = 0, k = 0;
  Items left{}, right{};
  bool accumulate = false;  ///< Add to what the output holds.

  /// Whether each cell is summed by itself, in ascending k and as a reduction would.
  [[nodiscard]] bool is_plain() const {
    return !is_real_type(type) || m == 1 || n == 1 || k == 1 || (m <= 8 && n <= 8 && k <= 64);
  }
};

enum class Routine : std::uint8_t {
  solve,     ///< (a, b) -> x.
  log_det,   ///< (a) -> (the sign, the logarithm of the size).
  cholesky,  ///< (a's lower triangle) -> its lower factor.
  qr,        ///< (a) -> (q, r), both thin.
  eigh,      ///< (a's lower triangle) -> (the values, a vector in each column).
  svd        ///< (a) -> (u, s, vt), all thin.
};

/// With the checks and the conventions that a lone matrix gets.
struct Factor {
  static constexpr std::string_view kernel_name = "factor batch";
  static constexpr int longest_side = 64;  ///< Of a square.
  /// Right sides that are solved for at a time.
  static constexpr int most_sides = 8;

  Routine routine = Routine::solve;
  ElementType type = ElementType::float64;
  int rows = 0, cols = 0;
  int sides = 0;         ///< The columns of b.
  double tolerance = 0;  ///< The least reciprocal condition number.
  Index count = 0;
  Items a{}, b{};

  /// The room in which one matrix is worked on.
  [[nodiscard]] std::size_t room_bytes() const;
  /// Whether that fits a GPU's shared memory, and the matrices are too small for tasks of their
  /// own to be quicker. The answer is the same on the CPU.
  [[nodiscard]] bool is_small() const;
};

/// The first `probe_cell`s, which cost more to work out than to solve for.
struct Probe {
  Probe();

  double cells[Factor::longest_side]{};  // NOLINT(*-avoid-c-arrays): devices index it
};

/// A `Factor` with what its errors say.
struct NamedFactor {
  Factor problem;
  std::string_view operation;
  Index first;  ///< The place of its first matrix in the whole batch.
};

}  // namespace spillway::kernels::batch
