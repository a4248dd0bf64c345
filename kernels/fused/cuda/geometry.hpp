// How a generated kernel lays its threads over a block. It follows from the program and the
// block's shape alone, never from the device, because it fixes the order of every sum.
#pragma once

#include <compare>
#include <cstddef>
#include <optional>

#include "kernels/fused/problems.hpp"
#include "kernels/fused/program.hpp"

namespace spillway::kernels::cuda {

/// `lanes` threads share a row. Each holds `slots` packs of `width` neighbouring cells of it in
/// registers, and loads `unroll` rows before it computes on any.
struct Geometry {
  int lanes = 1;
  int slots = 1;
  int width = 1;
  int unroll = 1;

  [[nodiscard]] int chunk_cols() const { return lanes * slots * width; }
  auto operator<=>(const Geometry&) const = default;
};

/// Everything besides the program that is compiled into a kernel.
struct Variant {
  Geometry geometry;
  unsigned packed_inputs = 0;   ///< Bit i: input i is aligned for loads of a whole pack.
  unsigned strided_inputs = 0;  ///< Bit i: its cells in a row are not neighbours.
  int inner = 0;                ///< Of its product, if it has one.
  bool prefetches = false;      ///< It asks the cache for the next rows before it computes.

  auto operator<=>(const Variant&) const = default;
};

class GeometryPlanner {
 public:
  explicit GeometryPlanner(const Program& program);

  [[nodiscard]] Variant variant(const RegionProblem& problem) const;
  [[nodiscard]] int chunk_rows(const Geometry& geometry, const RegionProblem& problem) const;
  [[nodiscard]] std::size_t shared_bytes() const;

 private:
  [[nodiscard]] Geometry geometry(int cols) const;

  bool works_on_rows_ = false;
  bool closes_ = false;
  std::optional<Instruction> product_;
  int instructions_ = 0;
  int widest_cell_bytes_ = 4;
  int wide_load_bytes_ = 0;    // Per cell, over all inputs.
  int narrow_load_bytes_ = 0;  // Per row.
  int col_state_bytes_ = 0;    // Per column, over all outputs.
  std::size_t largest_state_bytes_ = 0;
  unsigned streamed_inputs_ = 0;
};

}  // namespace spillway::kernels::cuda
