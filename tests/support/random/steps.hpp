// The steps of a random program: choosing them, their reference results, and running them.
#pragma once

#include <array>
#include <vector>

#include "tests/support/host_matrix.hpp"

namespace spillway::test::steps {

// clang-format off
enum class Kind : unsigned char {
  input, abs, halve, tanh, sigmoid, add, subtract, multiply, maximum, less, where,
  sum, mean, min, argmax, transpose, slice, set, hstack, vstack, matmul,
  take_rows, to_dense, to_sparse,
  cumsum, cumprod, cummin, cummax, reshape, take_cols, filter_rows, sum_by_group, sort, argsort,
  norm, softmax, logsumexp, quantile, logic, shuffle, random_groups, map_blocks, layers, collect,
  qr, svd, lstsq, eigh, cholesky, solve_triangular
};
inline constexpr std::array kind_names{
  "input", "abs", "halve", "tanh", "sigmoid", "add", "subtract", "multiply", "maximum", "less",
  "where", "sum", "mean", "min", "argmax", "transpose", "slice", "set", "hstack", "vstack", "matmul",
  "take_rows", "to_dense", "to_sparse",
  "cumsum", "cumprod", "cummin", "cummax", "reshape", "take_cols", "filter_rows", "sum_by_group",
  "sort", "argsort", "norm", "softmax", "logsumexp", "quantile", "logic", "shuffle",
  "random_groups", "map_blocks", "layers", "collect", "qr", "svd", "lstsq", "eigh", "cholesky",
  "solve_triangular"
};
// clang-format on

inline constexpr Index collected_iterations = 3;

inline bool is_factorisation(Kind kind) { return kind >= Kind::qr; }

struct Step {
  Kind kind = Kind::input;
  std::vector<std::size_t> operands{};
  Axis axis = Axis::whole;
  Range rows = all;
  Range cols = all;
  HostMatrix picks{};  ///< A column of places, mask cells or groups; or a filter.
  Extents extents{};   ///< Of a reshaped matrix, or of the sums of groups.
  /// A factorisation is of `operand * scale + identity`, whose singular values are within 1/2 of 1.
  Cell scale = 1;
  bool is_sparse_input = false;

  HostMatrix wanted{};
  Cell magnitude = 0;
  /// A first-order bound on any cell's error, in units of epsilon. It is 0 while the cells are
  /// small whole numbers, and only such values reach comparisons, which would amplify an error.
  Cell error = 0;

  std::size_t last_use = 0;
  bool is_result = false;
  bool is_evaluated_early = false;
};

[[nodiscard]] std::vector<Step> generate(Seed seed, std::size_t operations);

/// Fills in the reference result and its error bound. False if the step would check too little.
bool work_out(Step& step, const std::vector<Step>& earlier);

template <Real T>
[[nodiscard]] std::vector<HostMatrix> interpret(Runtime& runtime, const std::vector<Step>& steps);

}  // namespace spillway::test::steps
