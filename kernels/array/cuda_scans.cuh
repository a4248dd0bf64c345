// A warp runs through a chunk of a scan, in rounds. Neighbouring lanes load and store neighbouring
// cells. In between, shared memory gives each lane a stretch of one line, so that the operands of
// every step are neighbours, and few values pass between lanes.
#pragma once

#include "kernels/array/scans.hpp"
#include "kernels/machine/cuda_machine.cuh"
#include "kernels/machine/unrolled.cuh"

namespace spillway::kernels::array {

constexpr int scan_warps = 4;

template <class Number>
__device__ Number of_lane(Number value, int lane) {
  return __shfl_sync(~0U, value, lane);
}
inline __device__ Scaled of_lane(Scaled value, int lane) {
  return {of_lane(value.value, lane), of_lane(value.exponent, lane)};
}

template <class Form>
__global__ void __launch_bounds__(32 * scan_warps)
    run_chunks(const __grid_constant__ ChunkPass<Form> pass, Index count) {
  using State = typename Form::State;
  constexpr int held = Chunks::lane_cells;
  __shared__ State tiles[scan_warps][32 * held];
  const Index number = Index{blockIdx.x} * scan_warps + threadIdx.x / 32;
  if (number >= count) return;
  const auto chunk = pass.chunk(number);

  // Each line has `turns` lanes. Those that are left over, and places past the end, read a cell of
  // the chunk again, so that no load waits behind a branch.
  const int lane = threadIdx.x % 32;
  const int width = pass.chunks.width;
  const int turns = 32 / width;
  const int turn = lane / width;
  const int slot = lane % width;
  const bool is_used = turn < turns && chunk.first_line + slot < pass.chunks.lines;
  const Index line = chunk.first_line + (is_used ? slot : 0);
  State* const tile = tiles[threadIdx.x / 32] + slot;

  State total = pass.start_of(line, chunk.place);
  for (Index first = chunk.begin; first < chunk.end; first += turns * held) {
    const auto length = static_cast<int>(min(chunk.end - first, Index{turns * held}));
    State cells[held];
    EACH(k, held) cells[k] = pass.from.get(line, first + min(k * turns + turn, length - 1));
    EACH(k, held) {
      const int at = k * turns + turn;
      if (is_used) tile[at * width] = at < length ? cells[k] : Form::start();
    }
    __syncwarp();
    EACH(k, held) {
      if (is_used) cells[k] = tile[(turn * held + k) * width];
      if (k > 0) cells[k] = Form::combine(cells[k - 1], cells[k]);
    }

    State through = cells[held - 1];
    for (int distance = width; distance < turns * width; distance *= 2) {
      const State earlier = of_lane(through, max(lane - distance, 0));
      if (lane >= distance) through = Form::combine(earlier, through);
    }
    through = Form::combine(total, through);

    if (pass.scans()) {
      const State earlier = of_lane(through, max(lane - width, 0));
      const State before = turn == 0 ? total : earlier;
      EACH(k, held) {
        if (is_used) tile[(turn * held + k) * width] = Form::combine(before, cells[k]);
      }
      __syncwarp();
      EACH(k, held) {
        const int at = k * turns + turn;
        if (is_used && at < length) pass.to.set(line, first + at, tile[at * width]);
      }
    }
    total = of_lane(through, (turns - 1) * width + slot);
    __syncwarp();
  }
  if (!pass.scans() && is_used && turn == 0) pass.ends.set(line, chunk.place, total);
}

template <class Form>
void run_through(CudaMachine& machine, const ChunkPass<Form>& pass) {
  const Index count = pass.chunks.count();
  const Index blocks = device::ceil_div<Index>(count, scan_warps);
  run_chunks<<<blocks, 32 * scan_warps, 0, machine.stream->native()>>>(pass, count);
}

}  // namespace spillway::kernels::array
