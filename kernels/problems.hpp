// The arguments of each kernel, less the addresses. Outputs are dense and row-major.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/strides.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels {

/// One block of a fused program's domain. Inputs and outputs are the program's, in its order.
struct RegionProblem {
  int rows = 0;
  int cols = 0;
  Index row_origin = 0;  ///< The block's place in the whole domain.
  Index col_origin = 0;
  std::vector<Strides> inputs;
  std::shared_ptr<const std::vector<std::uint64_t>> scalars;
  /// Bit i: reduction output i has all its cells in this block, so it is written as a result and
  /// not as a partial one.
  unsigned finished = 0;
  int inner = 0;       ///< Of the program's product, if it has one.
  bool alone = false;  ///< It is the whole domain, so no other block helps it to fill a device.
};

/// Merges its inputs, which are partial results of the same cells, in their order.
struct MergeProblem {
  static constexpr std::size_t max_parts = 64;

  PartKind kind;
  Index cells = 0;
  bool finish = false;
  double divisor = 1;
};

/// output (m x n) = input 0 (m x k) times input 1 (k x n). One stride of each is 1.
struct ProductProblem {
  ElementType type = ElementType::float64;
  int m = 0;
  int n = 0;
  int k = 0;
  Strides left;
  Strides right;
  bool accumulate = false;  ///< Add to what the output holds.
  bool symmetric = false;   ///< One operand is the other's transpose, so one triangle will do.
  bool alone = false;  ///< It is the whole product, so no other part helps it to fill a device.
};

/// Copies a rectangle of each input into the output.
struct GatherProblem {
  struct Piece {
    Strides from;
    Index to_offset = 0;
    int rows = 0;
    int cols = 0;
    bool overwrites = false;  ///< It may overlap earlier pieces, and then wins.
  };

  ElementType type = ElementType::float64;
  Index output_cols = 0;
  std::vector<Piece> pieces;
};

/// Solves input 0 (n x n) times x = input 1 (n x k). The output is x's transpose.
struct SolveProblem {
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

}  // namespace spillway::kernels
