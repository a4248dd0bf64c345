#include "kernels/fused/cuda/geometry.hpp"

#include <algorithm>
#include <bit>

#include "device/sizes.hpp"
#include "kernels/fused/cuda/region_job.hpp"

namespace spillway::kernels::cuda {
namespace {

using device::ceil_div;

constexpr int warp = 32;
/// Loads that a thread keeps in flight: enough to cover the memory's latency at low occupancy.
constexpr int bytes_in_flight = 128;
/// Column states that a thread can hold without spilling registers.
constexpr int most_state_bytes = 160;
/// Enough for one block to fill a large GPU by itself.
constexpr Index chunks_per_block = 512;

int next_power_of_two(int n) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(n))); }

/// The fewest lanes that hold a row, since each doubling adds a step to every row reduction.
void hold_row(Geometry& geometry, int packs) {
  const int most_slots = std::max(1, 8 / geometry.width);
  if (packs * geometry.width <= 4) {  // Neighbouring threads' rows still share their cache lines.
    geometry.lanes = 1;
    geometry.slots = packs;
    return;
  }
  geometry.lanes = std::clamp(next_power_of_two(ceil_div(packs, most_slots)),
                              std::min(next_power_of_two(packs), 8), region_threads);
  geometry.slots = ceil_div(packs, geometry.lanes);
}

/// The widest chunk that leaves few threads idle at the right edge.
void tile_row(Geometry& geometry, int packs, int most_lanes) {
  if (packs < 4 * warp) {
    geometry.lanes =
        std::clamp(next_power_of_two(packs) / 4, std::min(next_power_of_two(packs), 8), warp);
    geometry.slots = ceil_div(packs, geometry.lanes);
    return;
  }
  geometry.lanes = most_lanes;
  while (geometry.lanes > warp &&
         Index{ceil_div(packs, geometry.lanes)} * geometry.lanes > Index{packs} * 9 / 8) {
    geometry.lanes /= 2;
  }
}

}  // namespace

GeometryPlanner::GeometryPlanner(const Program& program)
    : works_on_rows_(program.reduces_rows()),
      instructions_(static_cast<int>(program.instructions.size())) {
  for (const Instruction& step : program.instructions) {
    const auto bytes = static_cast<int>(size_of(step.type));
    if (step.code == Code::reduce_row) {
      const PartKind kind{step.reduction, program.instructions[step.operands[0]].type};
      largest_state_bytes_ = std::max(largest_state_bytes_, state_bytes(kind));
    }
    if (step.code == Code::product) {
      product_ = step;
      streamed_inputs_ |= 1U << step.slot;
    }
    if (step.code != Code::load || !step.varies) continue;
    (step.wide ? wide_load_bytes_ : narrow_load_bytes_) += bytes;
    if (!step.wide) continue;
    widest_cell_bytes_ = std::max(widest_cell_bytes_, bytes);
    streamed_inputs_ |= 1U << step.slot;
  }
  for (const Output& output : program.outputs) {
    const Instruction& step = program.instructions[output.value];
    if (output.sink == Sink::store) {
      const int bytes = step.wide ? static_cast<int>(size_of(step.type)) : 0;
      widest_cell_bytes_ = std::max(widest_cell_bytes_, bytes);
      continue;
    }
    const std::size_t bytes = state_bytes(program.part_kind(output));
    largest_state_bytes_ = std::max(largest_state_bytes_, bytes);
    closes_ = true;
    works_on_rows_ = works_on_rows_ || output.sink == Sink::per_row;
    if (output.sink == Sink::per_col) col_state_bytes_ += static_cast<int>(bytes);
  }
}

Geometry GeometryPlanner::geometry(int cols) const {
  Geometry geometry;
  geometry.width = 16 / widest_cell_bytes_;
  while (cols % geometry.width != 0) geometry.width /= 2;
  if (product_) return {4, ceil_div(cols, 4 * geometry.width), geometry.width, 2};
  const bool fits_a_thread =
      cols <= 16 / widest_cell_bytes_ && cols * col_state_bytes_ <= most_state_bytes;
  if (works_on_rows_ || (col_state_bytes_ > 0 && fits_a_thread)) {
    // A row too long for registers is cut into chunks, each with a partial result.
    hold_row(geometry, (cols > Program::max_row_width ? 2048 : cols) / geometry.width);
  } else {
    // Narrow, tall chunks write few partial results per column.
    tile_row(geometry, cols / geometry.width, col_state_bytes_ > 0 ? warp : region_threads);
    if (geometry.slots * geometry.width * col_state_bytes_ > most_state_bytes) {
      geometry.lanes = std::min(geometry.lanes * next_power_of_two(geometry.slots), warp);
      geometry.slots = 1;
    }
  }
  const int cells = geometry.slots * geometry.width;
  const int row_bytes = std::max(8, cells * wide_load_bytes_ + narrow_load_bytes_);
  const int by_memory = (bytes_in_flight + row_bytes / 2) / row_bytes;
  const int by_code_size = 256 / (instructions_ * cells);
  const bool loads = wide_load_bytes_ + narrow_load_bytes_ > 0;
  geometry.unroll = loads ? std::clamp(std::min(by_memory, by_code_size), 1, 8) : 1;
  return geometry;
}

Variant GeometryPlanner::variant(const RegionProblem& problem) const {
  Variant variant{geometry(problem.cols)};
  variant.inner = problem.inner;
  // Column states leave room for few threads. Those keep the memory busy without help only in a
  // long pass over 8-byte cells, with no barriers.
  variant.prefetches = col_state_bytes_ > 0 &&
                       (problem.alone || widest_cell_bytes_ == 4 || variant.geometry.lanes > warp);
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if ((streamed_inputs_ >> i & 1U) == 0) continue;
    const Strides& input = problem.inputs[i];
    const bool is_factor = product_ && i == product_->slot;
    const int width =
        is_factor ? 16 / static_cast<int>(size_of(product_->type)) : variant.geometry.width;
    if (input.col != 1) {
      variant.strided_inputs |= 1U << i;
    } else if ((input.offset | input.row | (is_factor ? problem.inner : 0)) % width == 0) {
      variant.packed_inputs |= 1U << i;
    }
  }
  return variant;
}

int GeometryPlanner::chunk_rows(const Geometry& geometry, const RegionProblem& problem) const {
  const Index col_chunks = ceil_div(problem.cols, geometry.chunk_cols());
  const Index row_pieces = problem.rows * col_chunks;
  Index rows = ceil_div(row_pieces, chunks_per_block);
  // Partial results should cost well under 1% of the traffic, unless that starves the GPU.
  rows = std::max(rows, std::min<Index>(std::bit_floor(64U * col_state_bytes_), row_pieces / 128));
  if (problem.alone && col_state_bytes_ > 0) {
    // As many chunks as a large GPU runs at once: a second round would cost more than it evens out.
    const Index at_once = geometry.slots * geometry.width <= 2 ? 512 : 256;
    rows = ceil_div<Index>(problem.rows, std::max<Index>(1, at_once / col_chunks));
  }
  // A small problem in one chunk needs no second kernel.
  if (closes_) rows = std::max<Index>(rows, 8192 / geometry.chunk_cols());
  // Each chunk loads the right operand again.
  if (product_) rows = std::max<Index>(rows, std::min(1024, problem.rows / 64));
  const Index step = Index{region_threads} / geometry.lanes * geometry.unroll;
  return static_cast<int>(ceil_div(std::min<Index>(rows, problem.rows), step) * step);
}

std::size_t GeometryPlanner::shared_bytes() const { return largest_state_bytes_ * region_threads; }

}  // namespace spillway::kernels::cuda
