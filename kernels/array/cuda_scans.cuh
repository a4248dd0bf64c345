// A warp runs through a chunk of a scan, in rounds. Neighbouring lanes load and store neighbouring
// cells. In between, shared memory gives each lane a stretch of one line, so that the operands of
// every step are neighbours, and few values pass between lanes.
#pragma once

#include "kernels/array/scans.hpp"
#include "kernels/machine/cuda_machine.cuh"
#include "kernels/machine/lanes.cuh"
#include "kernels/machine/unrolled.cuh"

namespace spillway::kernels::array {

constexpr int scan_warps = 4;

/// A lane's part in the rounds of a chunk. Each line has `turns` lanes. Those that are left over,
/// and places past the end, read a cell of the chunk again, so that no load waits behind a branch.
template <class Form>
struct ScanLane {
  using State = typename Form::State;
  using Chunk = typename ChunkPass<Form>::Chunk;
  static constexpr int held = Chunks::lane_cells;
  static constexpr int tile_cells = 32 * held;

  __device__ ScanLane(const ChunkPass<Form>& of, Chunk its, int lines)
      : pass(of),
        chunk(its),
        lane(threadIdx.x % 32),
        width(lines),
        turns(32 / width),
        turn(lane / width),
        slot(lane % width),
        is_used(turn < turns && chunk.first_line + slot < of.chunks.lines),
        line(chunk.first_line + (is_used ? slot : 0)) {}

  [[nodiscard]] __device__ int length_from(Index first) const {
    return static_cast<int>(min(chunk.end - first, Index{turns * held}));
  }

  /// The lane's line from that cell on, for which addresses take few steps.
  [[nodiscard]] __device__ Form rest_of(Form cells, Index first) const {
    Strides& strides = cells.cells.strides;
    const Index offset = strides.offset + line * strides.row + first * strides.col;
    strides = {offset, 0, static_cast<int>(strides.col)};
    return cells;
  }

  __device__ void load(Index first, State (&cells)[held]) const {
    const int length = length_from(first);
    const Form from = rest_of(pass.from, first);
    EACH(k, held) cells[k] = from.get(0, min(k * turns + turn, length - 1));
  }

  __device__ void fill(Index first, const State (&cells)[held], State* tile) const {
    const int length = length_from(first);
    EACH(k, held) {
      const int at = k * turns + turn;
      if (is_used) tile[at * width + slot] = at < length ? cells[k] : Form::start();
    }
  }

  /// Scans the lane's stretch of a tile alone, and returns its fold.
  __device__ State scan_own(const State* tile, State (&cells)[held]) const {
    __syncwarp();
    EACH(k, held) {
      cells[k] = is_used ? tile[(turn * held + k) * width + slot] : Form::start();
      if (k > 0) cells[k] = Form::combine(cells[k - 1], cells[k]);
    }
    return cells[held - 1];
  }

  /// `total` is the running value before the round, and `through` that after the lane's stretch.
  __device__ void store(Index first, State total, State through, const State (&cells)[held],
                        State* tile) const {
    const State earlier = of_lane(through, max(lane - width, 0));
    const State before = turn == 0 ? total : earlier;
    EACH(k, held) {
      if (is_used) tile[(turn * held + k) * width + slot] = Form::combine(before, cells[k]);
    }
    __syncwarp();
    const int length = length_from(first);
    const Form to = rest_of(pass.to, first);
    EACH(k, held) {
      const int at = k * turns + turn;
      if (is_used && at < length) to.set(0, at, tile[at * width + slot]);
    }
  }

  [[nodiscard]] __device__ State of_last_turn(State through) const {
    return of_lane(through, (turns - 1) * width + slot);
  }

  [[nodiscard]] __device__ State scan_lanes(State through) const {
    for (int distance = width; distance < turns * width; distance *= 2) {
      const State earlier = of_lane(through, max(lane - distance, 0));
      if (lane >= distance) through = Form::combine(earlier, through);
    }
    return through;
  }

  const ChunkPass<Form>& pass;
  Chunk chunk;
  int lane, width, turns, turn, slot;
  bool is_used;
  Index line;
};

template <class Form>
__global__ void __launch_bounds__(32 * scan_warps)
    run_chunks(const __grid_constant__ ChunkPass<Form> pass, Index count) {
  using Lane = ScanLane<Form>;
  __shared__ typename Form::State tiles[scan_warps][Lane::tile_cells];
  const Index number = Index{blockIdx.x} * scan_warps + threadIdx.x / 32;
  if (number >= count) return;
  const Lane own(pass, pass.chunk(number), pass.chunks.width);
  auto* const tile = tiles[threadIdx.x / 32];
  auto total = pass.start_of(own.line, own.chunk.place);
  for (Index first = own.chunk.begin; first < own.chunk.end; first += own.turns * Lane::held) {
    typename Form::State cells[Lane::held];
    own.load(first, cells);
    own.fill(first, cells, tile);
    const auto through = Form::combine(total, own.scan_lanes(own.scan_own(tile, cells)));
    if (pass.scans()) own.store(first, total, through, cells, tile);
    total = own.of_last_turn(through);
    __syncwarp();
  }
  if (!pass.scans() && own.is_used && own.turn == 0)
    pass.ends.set(own.line, own.chunk.place, total);
}

/// A fold that one thread block shows to others. Each word has 32 of its bits and a mark, so it
/// needs no fence. It starts as zeros.
template <class State>
struct Notice {
  static constexpr int count = sizeof(State) / sizeof(unsigned);

  __device__ void post(State state) {
    unsigned parts[count];
    memcpy(parts, &state, sizeof(State));
    EACH(i, count) words[i] = Word{1} << 32U | parts[i];
  }

  [[nodiscard]] __device__ State await() const {
    unsigned parts[count];
    while (true) {
      Word marks = ~Word{0};
      EACH(i, count) {
        const Word word = words[i];
        parts[i] = static_cast<unsigned>(word);
        marks &= word;
      }
      if (marks >> 32U != 0) break;
      __nanosleep(200);
    }
    State state;
    memcpy(&state, parts, sizeof(State));
    return state;
  }

  volatile Word words[count];
};

/// Posts the fold of one of a line's `count` parts, and returns that of the parts before it. The
/// last of 32 also posts theirs, and so on. So it takes one run of notices for each digit of
/// `place`, whichever parts are ahead, and the order of its operations is fixed.
template <class Form, class State>
__device__ State fold_earlier(const ScanLane<Form>& own, State total, unsigned place,
                              unsigned count, Notice<State>* notices) {
  State before = Form::start();
  for (bool is_last = true; count > 0; notices += count, count /= 32, place /= 32) {
    if (is_last && own.lane == 0) notices[place].post(Form::combine(before, total));
    const int digit = place % 32;
    const State earlier =
        own.lane < digit ? notices[place - digit + own.lane].await() : Form::start();
    before = Form::combine(of_lane(own.scan_lanes(earlier), 31), before);
    is_last = is_last && digit == 31;
  }
  return before;
}

/// Shared memory holds their chunks.
template <class Form>
constexpr int looking_warps = 32 / sizeof(typename Form::State);

/// A thread block has one of the `parts` of a line. It waits only for blocks with lower numbers,
/// which have started earlier.
template <class Form>
__global__ void __launch_bounds__(32 * looking_warps<Form>, 6)
    look_back_chunks(const __grid_constant__ ChunkPass<Form> pass, unsigned parts,
                     Notice<typename Form::State>* notices, Index line_notices) {
  using Lane = ScanLane<Form>;
  using State = typename Form::State;
  constexpr int warps = looking_warps<Form>;
  __shared__ State tiles[warps][Chunks::rounds][Lane::tile_cells];
  __shared__ State totals[warps], before_part;
  const int warp = threadIdx.x / 32;
  const unsigned part = blockIdx.x % parts;
  const Index line = blockIdx.x / parts;
  const Index place = Index{part} * warps + warp;
  const Index last = pass.chunks.per_line - 1;
  // A warp past the end has no cells.
  const Index begin = place * pass.chunks.size;
  const Lane own(pass, {line, place, begin, min(begin + pass.chunks.size, pass.chunks.length)}, 1);
  const auto first_of = [&](int round) { return begin + round * Lane::tile_cells; };

  State cells[Chunks::rounds][Lane::held];
  EACH(i, Chunks::rounds) own.load(first_of(i), cells[i]);
  EACH(i, Chunks::rounds) own.fill(first_of(i), cells[i], tiles[warp][i]);
  State total = Form::start();
  State lanes[Chunks::rounds];
  EACH(i, Chunks::rounds) {
    lanes[i] = own.scan_lanes(own.scan_own(tiles[warp][i], cells[i]));
    total = Form::combine(total, own.of_last_turn(lanes[i]));
  }
  const State carry = pass.start_of(line, 0);
  if (own.lane == 0) totals[warp] = total;
  __syncthreads();
  if (warp == 0) {
    State whole = total;
    EACH(i, warps - 1) whole = Form::combine(whole, totals[i + 1]);
    whole = fold_earlier(own, whole, part, parts, notices + line * line_notices);
    if (own.lane == 0) before_part = whole;
  }
  __syncthreads();
  if (place > last) return;

  State before = before_part;
  for (int i = 0; i < warp; ++i) before = Form::combine(before, totals[i]);
  if (own.lane == 0 && place > 0) pass.folds.set(line, place - 1, before);
  if (own.lane == 0 && place == last) {
    total = Form::combine(before, total);
    pass.folds.set(line, last, total);
    if (pass.ends.cells.data != nullptr) pass.ends.set(line, 0, Form::combine(carry, total));
  }
  if (!pass.scans()) return;
  total = place > 0 ? Form::combine(carry, before) : carry;
  EACH(i, Chunks::rounds) {
    const State through = Form::combine(total, lanes[i]);
    own.scan_own(tiles[warp][i], cells[i]);
    own.store(first_of(i), total, through, cells[i], tiles[warp][i]);
    total = own.of_last_turn(through);
  }
}

template <class Form>
void look_back(CudaMachine& machine, const ChunkPass<Form>& pass, std::byte* scratch) {
  using Notices = Notice<typename Form::State>;
  const Index lines = pass.chunks.lines;
  const Index parts = device::ceil_div<Index>(pass.chunks.per_line, looking_warps<Form>);
  machine.zero(scratch, lines * notices_for(parts) * sizeof(Notices));
  look_back_chunks<<<lines * parts, 32 * looking_warps<Form>, 0, machine.stream->native()>>>(
      pass, parts, as<Notices>(scratch), notices_for(parts));
}

template <class Form>
void run_through(CudaMachine& machine, const ChunkPass<Form>& pass) {
  const Index count = pass.chunks.count();
  const Index blocks = device::ceil_div<Index>(count, scan_warps);
  run_chunks<<<blocks, 32 * scan_warps, 0, machine.stream->native()>>>(pass, count);
}

}  // namespace spillway::kernels::array
