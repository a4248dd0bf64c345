// A warp takes a chunk. It lists, in shared memory, the cells that beat the k-th best so far, and
// sorts the list to find that anew whenever it is full. Of n cells in no order, only a few times
// k log(n / k) are listed, so the time is that of reading them.
#include <algorithm>

#include "kernels/array/top_k.hpp"
#include "kernels/machine/cuda_machine.cuh"

namespace spillway::kernels::array {
namespace top_k {

constexpr int lanes = 32;
constexpr int most_warps = 8;
/// The cells that a thread loads before it looks at any, to keep the memory busy.
template <class T>
constexpr int cells_per_round = 64 / sizeof(T);
/// Of a warp's cells in shared memory. The padding spreads the warps over the banks.
template <class T>
constexpr int tile_pitch = lanes * cells_per_round<T> + 4;

/// The best cells so far of one chunk. All lanes of a warp call each function together.
template <class T>
struct List {
  Candidate<T>* entries;
  int capacity;  ///< A power of two, and at least `k + lanes`.
  int k, lane;
  int count = 0;
  bool has_limit = false;
  BitsOf<T> limit = 0;

  /// A bitonic sort.
  __device__ __forceinline__ void sort() {
    int size = 2;
    while (size < count) size *= 2;
    for (int i = count + lane; i < size; i += lanes) entries[i] = {~BitsOf<T>{0}, ~0U};
    __syncwarp();
    for (int run = 2; run <= size; run *= 2) {
      for (int gap = run / 2; gap > 0; gap /= 2) {
        for (int pair = lane; pair < size / 2; pair += lanes) {
          const int low = 2 * pair - (pair & (gap - 1));
          const Candidate<T> a = entries[low];
          const Candidate<T> b = entries[low + gap];
          if ((b < a) == ((low & run) == 0)) {
            entries[low] = b;
            entries[low + gap] = a;
          }
        }
        __syncwarp();
      }
    }
  }

  /// Places must rise from call to call, so that a cell that only equals the limit has lost.
  __device__ __forceinline__ void offer(Candidate<T> cell, bool exists) {
    const bool joins = exists && (!has_limit || cell.key < limit);
    const unsigned joining = __ballot_sync(~0U, joins);
    if (joining == 0) return;
    if (count + __popc(joining) > capacity) {
      sort();
      count = k;
      limit = entries[k - 1].key;
      has_limit = true;
    }
    if (joins) entries[count + __popc(joining & ((1U << lane) - 1))] = cell;
    count += __popc(joining);
  }
};

/// Neighbouring warps take neighbouring lines. One past the last chunk has no cells.
struct Chunk {
  Index line, number, start;
  int size;

  template <class T>
  __device__ __forceinline__ static Chunk of_warp(const BestOfChunks<T>& pass, int warp) {
    const Index index = Index{blockIdx.x} * (blockDim.x / lanes) + warp;
    const Index number = index / pass.lines;
    if (number >= pass.chunks) return {0, 0, 0, 0};
    const Index start = pass.start_of(number);
    return {index % pass.lines, number, start, static_cast<int>(pass.start_of(number + 1) - start)};
  }
};

/// `Across` is for lines that lie side by side, as columns do. Neighbouring threads then load cells
/// of neighbouring lines, and hand them to their warps through shared memory.
template <class T, bool Across>
__global__ void __launch_bounds__(most_warps* lanes)
    select_best_by_warps(const BestOfChunks<T> pass, int capacity, int longest_chunk) {
  extern __shared__ __align__(16) unsigned char lists_and_tile[];
  constexpr int round = cells_per_round<T>;
  const int thread = static_cast<int>(threadIdx.x);
  const int warps = static_cast<int>(blockDim.x) / lanes;
  const int warp = thread / lanes;
  const int lane = thread % lanes;
  auto* lists = reinterpret_cast<Candidate<T>*>(lists_and_tile);
  List<T> list{lists + warp * capacity, capacity, pass.k, lane};
  const Chunk own = Chunk::of_warp(pass, warp);

  const int for_warp = Across ? thread % warps : warp;
  const int for_lane = Across ? thread / warps : lane;
  const Chunk loaded = Chunk::of_warp(pass, for_warp);
  const T* from = &pass.from(loaded.line, loaded.start);
  const Index stride = pass.from.strides.col;

  for (int first = 0; first < longest_chunk; first += round * lanes) {
    T cells[round];
#pragma unroll
    for (int j = 0; j < round; ++j) {
      const int place = first + j * lanes + for_lane;
      cells[j] = place < loaded.size ? from[place * stride] : T{0};
    }
    if constexpr (Across) {
      T* tile = reinterpret_cast<T*>(lists + warps * capacity);
      __syncthreads();  // Every warp has taken the last round's cells.
#pragma unroll
      for (int j = 0; j < round; ++j) {
        tile[for_warp * tile_pitch<T> + j * lanes + for_lane] = cells[j];
      }
      __syncthreads();
#pragma unroll
      for (int j = 0; j < round; ++j) cells[j] = tile[warp * tile_pitch<T> + j * lanes + lane];
    }
#pragma unroll
    for (int j = 0; j < round; ++j) {
      const int place = first + j * lanes + lane;
      list.offer({pass.key(cells[j]), static_cast<unsigned>(place)}, place < own.size);
    }
  }

  if (own.size == 0) return;
  list.sort();
  for (int rank = lane; rank < pass.k; rank += lanes) {
    pass.keep(own.line, own.number, rank, own.start + list.entries[rank].place);
  }
}

}  // namespace top_k

template <class T>
void select_best(CudaMachine& machine, const BestOfChunks<T>& pass) {
  using namespace top_k;
  int capacity = 2 * lanes;
  while (capacity < 2 * pass.k) capacity *= 2;
  // Lists and tile stay within the 48 KiB that a block may always have.
  const int list_bytes = capacity * static_cast<int>(sizeof(Candidate<T>));
  const int warps = std::clamp(16 * 1024 / list_bytes, 1, most_warps);
  const bool across = pass.lines > 1 && pass.from.strides.row < pass.from.strides.col;
  const std::size_t shared_bytes = warps * (list_bytes + (across ? tile_pitch<T> * sizeof(T) : 0));
  const auto blocks =
      static_cast<unsigned>(device::ceil_div<Index>(pass.lines * pass.chunks, warps));
  const auto longest_chunk = static_cast<int>(device::ceil_div<Index>(pass.length, pass.chunks));
  const auto kernel = across ? select_best_by_warps<T, true> : select_best_by_warps<T, false>;
  kernel<<<blocks, warps * lanes, shared_bytes, machine.stream->native()>>>(pass, capacity,
                                                                            longest_chunk);
}

#define SPILLWAY_INSTANCE(name, Cell, ...) \
  template void select_best(CudaMachine&, const BestOfChunks<Cell>&);
SPILLWAY_WORKING_TYPES(SPILLWAY_INSTANCE)
#undef SPILLWAY_INSTANCE

}  // namespace spillway::kernels::array
