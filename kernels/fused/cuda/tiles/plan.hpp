// How a generated kernel for tiles goes over a block. As a `Geometry` does, it follows from the
// program and the block's shape alone.
#pragma once

#include <compare>
#include <cstddef>
#include <vector>

#include "kernels/fused/chunks.hpp"
#include "kernels/fused/cuda/tiles/job.hpp"

namespace spillway::kernels::cuda {

/// Everything besides the program that is compiled into a kernel.
struct TileVariant {
  int cols = 0;
  int stage_cols = 0;          ///< Of the widest right slab.
  int shared_cols = 0;         ///< Of a tile, for products that sum down it.
  bool is_ragged = false;      ///< The block's edge cuts a thread's run of neighbouring cells.
  unsigned packed_inputs = 0;  ///< Bit i: such a run of input i can be loaded as one.
  /// `RegionProblem::widths`, as the last argument of each output's class: columns for a
  /// `RowProduct`, slabs for a `ColProduct`, and entries for `Shortlists`.
  std::vector<int> sizes{};

  auto operator<=>(const TileVariant&) const = default;
};

/// The right operand of a product, which is packed before the launch.
struct PackedInput {
  std::size_t input;
  TileShape shape;
  int inner, cols;

  [[nodiscard]] std::size_t size_bytes() const { return shape.packed_bytes(inner, cols); }
};

class TilePlanner {
 public:
  explicit TilePlanner(Program program);

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] ElementType type() const { return type_; }
  /// The slot of each product.
  [[nodiscard]] const std::vector<int>& products() const { return products_; }

  [[nodiscard]] TileVariant variant(const RegionProblem& problem) const;
  [[nodiscard]] ChunkedProblem chunks(RegionProblem problem) const;
  /// Those of the products, and then a factor along the rows.
  [[nodiscard]] std::vector<PackedInput> packed_inputs(const RegionProblem& problem) const;
  [[nodiscard]] std::size_t packed_count() const;
  [[nodiscard]] int shared_bytes(const TileVariant& variant) const;

  /// See job.hpp.
  [[nodiscard]] std::size_t job_bytes() const;
  [[nodiscard]] std::size_t jobs_per_table() const;

 private:
  [[nodiscard]] TileShape shape_for(Index cols) const;
  [[nodiscard]] TileShape shape(const RegionProblem& problem) const;

  Program program_;
  ElementType type_;
  std::vector<int> products_;
};

}  // namespace spillway::kernels::cuda
