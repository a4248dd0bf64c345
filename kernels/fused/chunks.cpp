#include "kernels/fused/chunks.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "device/sizes.hpp"
#include "kernels/product/tiles/shape.hpp"

namespace spillway::kernels {

ChunkedProblem::ChunkedProblem(const Program& program, RegionProblem problem, int chunk_rows,
                               int chunk_cols)
    : problem_(std::move(problem)),
      chunk_rows_(chunk_rows),
      chunk_cols_(chunk_cols),
      row_chunks_(device::ceil_div(problem_.rows, chunk_rows)),
      col_chunks_(device::ceil_div(problem_.cols, chunk_cols)) {
  if (problem_.target) {
    const ElementType type = program.instructions[program.outputs[0].value].type;
    target_offset_bytes_ = problem_.target->offset * size_of(type);
  }
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    const Output& output = program.outputs[i];
    if (parts(output.sink) == 1) continue;
    merged_ |= 1U << i;
    scratch_offsets_.at(i) = scratch_bytes_;
    scratch_bytes_ += device::aligned(state_bytes(program.part_kind(output)) *
                                      cells(output.sink, i) * parts(output.sink));
  }
}

std::byte* ChunkedProblem::destination(const device::Launch& launch, std::size_t output) const {
  return needs_merge(output) ? launch.scratch + scratch_offsets_.at(output)
                             : launch.outputs[output] + target_offset_bytes_;
}

ChunkMerge ChunkedProblem::merge(const Program& program, const device::Launch& launch,
                                 std::size_t output) const {
  const Output& closing = program.outputs[output];
  const double divisor = has_divisor(closing.reduction)
                             ? std::bit_cast<double>((*launch.parameters)[closing.slot])
                             : 1;
  const bool finish = (problem_.finished >> output & 1U) != 0;
  return {{program.part_kind(closing), cells(closing.sink, output), finish, divisor},
          destination(launch, output),
          parts(closing.sink),
          launch.outputs[output]};
}

int ChunkedProblem::parts(Sink sink) const {
  switch (sink) {
    case Sink::whole: return row_chunks_ * col_chunks_;
    case Sink::per_row: return col_chunks_;
    case Sink::per_col: return row_chunks_;
    default: return 1;
  }
}

Index ChunkedProblem::cells(Sink sink, std::size_t output) const {
  if (sink == Sink::whole) return 1;
  const Index width = problem_.widths.empty() ? 1 : std::max(problem_.widths[output], 1);
  return width * (sink == Sink::per_row ? problem_.rows : problem_.cols);
}

// Short ones would cost more to start and to merge than they gain.
Stretches::Stretches(Index rows, Index cols, Index share) {
  constexpr Index side = cuda::TileShape::rows;
  constexpr Index processors = cuda::TileShape::processors;
  constexpr Index shortest = 1024;
  const Index bands = device::ceil_div(rows, side) * share;
  const Index wanted = std::clamp<Index>((processors + bands / 3) / bands, 1, cols / shortest + 1);
  length = static_cast<int>(device::ceil_div(cols, wanted * side) * side);
  while (length < cols && cols % length != 0 && cols % length < most_kept) length += side;
  count = static_cast<int>(device::ceil_div<Index>(cols, length));
}

}  // namespace spillway::kernels
