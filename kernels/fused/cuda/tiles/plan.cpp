#include "kernels/fused/cuda/tiles/plan.hpp"

#include <algorithm>
#include <utility>

#include "device/sizes.hpp"
#include "kernels/fused/cuda/region_job.hpp"

namespace spillway::kernels::cuda {

using device::ceil_div;

TilePlanner::TilePlanner(Program program)
    : program_(std::move(program)), type_(program_.tile_type().value()) {
  for (const Instruction& step : program_.instructions) {
    if (step.code == Code::product) products_.push_back(step.slot);
  }
}

TileShape TilePlanner::shape_for(Index cols) const {
  return TileShape::for_result(static_cast<int>(size_of(type_)), static_cast<int>(cols));
}

TileShape TilePlanner::shape(const RegionProblem& problem) const {
  // A second product's sums leave registers for no more.
  const bool is_narrow = program_.has_factor(Sink::per_col) || program_.has_factor(Sink::per_row);
  return shape_for(is_narrow ? std::min<Index>(problem.cols, Program::narrow_tile_cols)
                             : problem.cols);
}

TileVariant TilePlanner::variant(const RegionProblem& problem) const {
  const int width = 16 / static_cast<int>(size_of(type_));
  const TileShape tile = shape(problem);
  TileVariant variant{.cols = tile.cols, .is_ragged = problem.cols % width != 0};
  for (const PackedInput& input : packed_inputs(problem)) {
    variant.stage_cols = std::max(variant.stage_cols, input.shape.cols);
  }
  if (program_.has_factor(Sink::per_col)) {
    variant.shared_cols = std::min(tile.cols, ceil_div(problem.cols, 16) * 16);
  }
  for (std::size_t i = 0; const int its : problem.widths) {
    const Sink sink = program_.outputs[i++].sink;
    variant.sizes.push_back(sink == Sink::best      ? ceil_div(its, 4)
                            : sink == Sink::per_col ? tile.slabs(its)
                                                    : shape_for(its).cols);
  }
  for (const Instruction& load : program_.instructions) {
    if (load.code != Code::load || !load.wide || !load.varies || variant.is_ragged) continue;
    const Strides& input = problem.inputs[load.slot];
    if (input.col == 1 && (input.offset | input.row) % width == 0) {
      variant.packed_inputs |= 1U << load.slot;
    }
  }
  return variant;
}

ChunkedProblem TilePlanner::chunks(RegionProblem problem) const {
  const TileShape tile = shape(problem);
  const int across = tile.across(problem.cols);
  const long tiles = long{ceil_div(problem.rows, TileShape::rows)} * across;
  int wanted = tile.tiles_per_block(tiles, std::max(problem.inner, tile.cols));
  int wide = ceil_div(across, ceil_div(across, wanted));
  if (problem.stretch > 0) wide = std::min(across, problem.stretch / tile.cols);
  if (program_.ends_in(Sink::per_col)) wide = 1;
  if (program_.reduces_rows()) wide = across;
  // Each chunk has a whole product as its partial result.
  if (program_.has_factor(Sink::per_col)) {
    wanted = static_cast<int>(ceil_div<long>(tiles, problem.alone ? TileShape::processors : 64));
  }
  return {program_, std::move(problem), std::max(1, wanted / wide) * TileShape::rows,
          wide * tile.cols};
}

std::vector<PackedInput> TilePlanner::packed_inputs(const RegionProblem& problem) const {
  std::vector<PackedInput> all;
  all.reserve(packed_count());
  for (const std::size_t slot : products_) {
    all.push_back({slot + 1, shape(problem), problem.inner, problem.cols});
  }
  if (program_.has_factor(Sink::per_row)) {
    all.push_back({program_.outputs[0].factor.value(), shape_for(problem.widths[0]), problem.cols,
                   problem.widths[0]});
  }
  return all;
}

std::size_t TilePlanner::packed_count() const {
  return products_.size() + (program_.has_factor(Sink::per_row) ? 1 : 0);
}

int TilePlanner::shared_bytes(const TileVariant& variant) const {
  const auto cell_bytes = static_cast<int>(size_of(type_));
  const int pitch_bytes =
      variant.shared_cols > 0 ? ColShares(cell_bytes, variant.shared_cols).pitch_bytes() : 0;
  return TileShape{cell_bytes, variant.stage_cols}.shared_bytes() + TileShape::rows * pitch_bytes;
}

std::size_t TilePlanner::job_bytes() const {
  return sizeof(TileFrame) + program_.input_count * sizeof(TileOperand) +
         program_.outputs.size() * sizeof(TileOutput) + packed_count() * sizeof(void*) +
         program_.scalar_count * sizeof(std::uint64_t);
}

std::size_t TilePlanner::jobs_per_table() const { return table_bytes / job_bytes(); }

}  // namespace spillway::kernels::cuda
