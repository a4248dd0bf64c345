// A thread keeps its rows throughout a panel, and exchanges only their places. For each column,
// every block sends its best row to every other, so one message settles the pivot.
#include <algorithm>

#include "device/cuda/status.hpp"
#include "kernels/factor/hopper_instructions.cuh"
#include "kernels/factor/hopper_lu.hpp"
#include "kernels/machine/unrolled.cuh"

namespace spillway::kernels::cuda {
namespace {

constexpr int widest = LuPanel<float>::widest;
constexpr int most_warps = 16;
constexpr int most_blocks = 16;
constexpr int most_portable_blocks = 8;
static_assert(2 * 32 * most_warps * most_blocks == LuPanel<float>::longest_side);

/// In the order of the cells' sizes, to six digits or more. Only 0 has the rank 1.
__device__ unsigned rank_of(float cell) { return __float_as_uint(fabsf(cell)) + 1; }
__device__ unsigned rank_of(double cell) {
  return ((__double2hiint(cell) & 0x7fffffffU) | (__double2loint(cell) != 0 ? 1 : 0)) + 1;
}

__device__ int first_lane_with_most(unsigned rank) {
  return __ffs(__ballot_sync(~0U, rank == __reduce_max_sync(~0U, rank))) - 1;
}

template <class T, int Width>
struct alignas(16) Candidate {
  T cells[Width];
  unsigned rank;  ///< 0 if there is no row.
  int place;
};

template <class Row>
__device__ const Row& best_of(const Row* candidates, int count) {
  const int lane = threadIdx.x % 32;
  return candidates[first_lane_with_most(lane < count ? candidates[lane].rank : 0)];
}

/// Columns take turns on two of each. No block can get two columns ahead of another.
template <class Row>
struct Election {
  Row of_warps[2][most_warps];
  Row of_blocks[2][most_blocks];
  Mailbox mailboxes[2];

  /// Once each warp has put up its candidate.
  __device__ const Row& winner(int col) {
    constexpr int packs = sizeof(Row) / sizeof(uint4);
    const int lane = threadIdx.x % 32;
    const int warps = blockDim.x / 32;
    Mailbox& mailbox = mailboxes[col % 2];
    if (threadIdx.x == 0) mailbox.expect(gridDim.x * sizeof(Row));
    __syncthreads();
    const auto* best = reinterpret_cast<const uint4*>(&best_of(of_warps[col % 2], warps));
    auto* to = reinterpret_cast<uint4*>(&of_blocks[col % 2][blockIdx.x]);
#pragma unroll 1
    for (int block = threadIdx.x / 32; block < gridDim.x; block += warps) {
      if (lane < packs) mailbox.send(block, to + lane, best[lane]);
    }
    mailbox.await(col / 2);
    return best_of(of_blocks[col % 2], gridDim.x);
  }
};

/// Whether a row of the panel is whole packs of 16 bytes.
template <int Width, class T>
__device__ bool is_packed(const LuPanel<T>& panel) {
  return panel.width() == Width && panel.n * sizeof(T) % 16 == 0;
}

template <class T>
struct alignas(16) Pack {
  static constexpr int count = 16 / sizeof(T);

  T cells[count];
};

/// Leaves in `moves` the row that each of the top ones comes from, and then where each goes.
template <class T, int Rows>
__global__ void __launch_bounds__(32 * most_warps, 1)
    factor_panel(const __grid_constant__ LuPanel<T> panel) {
  constexpr int most = widest / Rows;
  using Row = Candidate<T, most>;
  __shared__ Election<Row> election;
  if (threadIdx.x < 2) election.mailboxes[threadIdx.x].open();
  const int width = panel.width();
  const int first_origin = (blockIdx.x * blockDim.x + threadIdx.x) * Rows;
  const auto row_at = [&](int place) {
    return panel.a + long{panel.first + place} * panel.n + panel.first;
  };

  T cells[Rows][most];
  int places[Rows], last_places[Rows];  // Counted from the panel's top. -1 where there is no row.
  EACH(r, Rows) {
    places[r] = first_origin + r < panel.m - panel.first ? first_origin + r : -1;
    const T* from = row_at(max(places[r], 0));
    if (is_packed<most>(panel)) {
      EACH(i, most / Pack<T>::count) {
        const Pack<T> pack = reinterpret_cast<const Pack<T>*>(from)[i];
        EACH(k, Pack<T>::count) cells[r][i * Pack<T>::count + k] = pack.cells[k];
      }
    } else {
      EACH(k, most) cells[r][k] = from[min(k, width - 1)];
    }
  }
  sync_cluster();

  int fault = 0;
  EACH(col, most) {
    if (col >= width) break;
    unsigned ranks[Rows];
    EACH(r, Rows) ranks[r] = places[r] >= col ? rank_of(cells[r][col]) : 0;
    const int best = ranks[Rows - 1] > ranks[0] ? Rows - 1 : 0;
    if (first_lane_with_most(max(ranks[0], ranks[Rows - 1])) == threadIdx.x % 32) {
      Row& own = election.of_warps[col % 2][threadIdx.x / 32];
      EACH(r, Rows) {
        if (r != best) continue;
        EACH(k, most) {
          if (k >= col / Pack<T>::count * Pack<T>::count) own.cells[k] = cells[r][k];
        }
        own.rank = ranks[r];
        own.place = places[r];
      }
    }
    const Row& pivot = election.winner(col);
    if (pivot.rank == 1 && fault == 0) fault = panel.first + col + 1;
    const T divisor = pivot.rank == 1 ? 1 : pivot.cells[col];
    EACH(r, Rows) {
      if (places[r] == pivot.place) {
        last_places[r] = places[r];
        places[r] = col;
      } else if (places[r] >= col) {
        if (places[r] == col) places[r] = pivot.place;
        const T factor = cells[r][col] /= divisor;
        EACH(k, most) {
          if (k > col) cells[r][k] = fma(-factor, pivot.cells[k], cells[r][k]);
        }
      }
    }
  }
  // No block leaves while it has messages under way, and none writes before all have read.
  sync_cluster();

  EACH(r, Rows) {
    if (places[r] < 0) continue;
    T* to = row_at(places[r]);
    if (is_packed<most>(panel)) {
      EACH(i, most / Pack<T>::count) {
        Pack<T> pack;
        EACH(k, Pack<T>::count) pack.cells[k] = cells[r][i * Pack<T>::count + k];
        reinterpret_cast<Pack<T>*>(to)[i] = pack;
      }
    } else {
      EACH(k, most) {
        if (k < width) to[k] = cells[r][k];
      }
    }
    if (places[r] < width) {
      panel.pivots[panel.first + places[r]] = panel.first + last_places[r] + 1;
      panel.moves[places[r]] = first_origin + r;
    }
    if (first_origin + r < width) panel.moves[widest + first_origin + r] = places[r];
  }
  if (first_origin == 0 && *panel.info == 0) *panel.info = fault;
}

constexpr int moving_threads = 64;

/// A thread has one column beside the panel.
template <class T>
__global__ void __launch_bounds__(moving_threads)
    move_rows(const __grid_constant__ LuPanel<T> panel) {
  __shared__ int moves[2][widest];
  __shared__ T lower[widest][widest];
  const int width = panel.width();
  const int first_col = blockIdx.x * moving_threads;
  T* const top = panel.a + long{panel.first} * panel.n;
  moves[threadIdx.x / widest][threadIdx.x % widest] =
      threadIdx.x % widest < width ? panel.moves[threadIdx.x] : 0;
  if (first_col + moving_threads > panel.first && first_col < panel.block_end - width) {
    EACH(i, widest * widest / moving_threads) {
      const int row = i * (moving_threads / widest) + threadIdx.x / widest;
      const int col = threadIdx.x % widest;
      lower[row][col] =
          top[long{min(row, width - 1)} * panel.n + panel.first + min(col, width - 1)];
    }
  }
  __syncthreads();
  int col = first_col + threadIdx.x;
  if (col >= panel.first) col += width;
  if (col >= panel.n) return;

  T risen[widest], sunk[widest];
  EACH(i, widest) {
    risen[i] = top[long{moves[0][i]} * panel.n + col];
    sunk[i] = top[long{min(i, width - 1)} * panel.n + col];
  }
  EACH(i, widest) {
    if (moves[1][i] >= width) top[long{moves[1][i]} * panel.n + col] = sunk[i];
  }
  if (col > panel.first && col < panel.block_end) {
    EACH(k, widest) {
      EACH(i, widest) {
        if (i > k) risen[i] = fma(-lower[i][k], risen[k], risen[i]);
      }
    }
  }
  EACH(i, widest) {
    if (i < width) top[long{i} * panel.n + col] = risen[i];
  }
}

constexpr int tile_side = 32;
constexpr int tile_warps = 8;

template <class T>
__global__ void swap_tiles(T* square, int n) {
  __shared__ T tiles[2][tile_side][tile_side + 1];
  if (blockIdx.x > blockIdx.y) return;
  const auto for_each_cell = [&](const auto& visit) {
    EACH(i, 2 * tile_side / tile_warps) {
      const int tile = i % 2;
      const int within = i / 2 * tile_warps + threadIdx.y;
      const int row = (tile == 0 ? blockIdx.x : blockIdx.y) * tile_side + within;
      const int col = (tile == 0 ? blockIdx.y : blockIdx.x) * tile_side + threadIdx.x;
      if (row < n && col < n) visit(tile, within, square[long{row} * n + col]);
    }
  };
  for_each_cell([&](int tile, int row, T& cell) { tiles[tile][row][threadIdx.x] = cell; });
  __syncthreads();
  for_each_cell([&](int tile, int row, T& cell) { cell = tiles[1 - tile][threadIdx.x][row]; });
}

/// One cluster, for a panel of so many rows.
template <class T>
struct PanelLaunch {
  PanelLaunch(cudaStream_t stream, int rows) {
    const int each = rows > LuPanel<T>::longest_side / 2 ? 2 : 1;
    const int warps = (rows + 32 * each - 1) / (32 * each);
    const int blocks = warps > most_portable_blocks * most_warps
                           ? most_blocks
                           : std::min((warps + 3) / 4, most_portable_blocks);
    kernel = each == 2 ? factor_panel<T, 2> : factor_panel<T, 1>;
    if (blocks > most_portable_blocks) {
      SPILLWAY_CHECK(cudaFuncSetAttribute, kernel, cudaFuncAttributeNonPortableClusterSizeAllowed,
                     1);
    }
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {static_cast<unsigned>(blocks), 1, 1};
    config = {dim3(blocks), dim3((warps + blocks - 1) / blocks * 32), 0, stream, &cluster, 1};
  }

  void (*kernel)(LuPanel<T>);
  cudaLaunchAttribute cluster{};
  cudaLaunchConfig_t config;
};

}  // namespace

template <class T>
bool can_launch_lu_panels(int m) {
  if (m > LuPanel<T>::longest_side) return false;
  const PanelLaunch<T> launch(nullptr, m);
  if (launch.config.gridDim.x <= most_portable_blocks) return true;
  int most = 0;
  SPILLWAY_CHECK(cudaOccupancyMaxPotentialClusterSize, &most,
                 reinterpret_cast<const void*>(launch.kernel), &launch.config);
  return most >= most_blocks;
}

template <class T>
void launch_lu_panel(cudaStream_t stream, const LuPanel<T>& panel) {
  const PanelLaunch<T> launch(stream, panel.m - panel.first);
  device::check(cudaLaunchKernelEx(&launch.config, launch.kernel, panel), "the kernel for panels");
  const int others = panel.n - panel.width();
  if (others == 0) return;
  move_rows<<<(others + moving_threads - 1) / moving_threads, moving_threads, 0, stream>>>(panel);
  device::check(cudaGetLastError(), "the kernel that exchanges rows");
}

template <class T>
void launch_transpose_in_place(cudaStream_t stream, T* square, int n) {
  const int across = (n + tile_side - 1) / tile_side;
  swap_tiles<<<dim3(across, across), dim3(tile_side, tile_warps), 0, stream>>>(square, n);
  device::check(cudaGetLastError(), "the kernel that transposes a square");
}

template bool can_launch_lu_panels<float>(int);
template bool can_launch_lu_panels<double>(int);
template void launch_lu_panel(cudaStream_t, const LuPanel<float>&);
template void launch_lu_panel(cudaStream_t, const LuPanel<double>&);
template void launch_transpose_in_place(cudaStream_t, float*, int);
template void launch_transpose_in_place(cudaStream_t, double*, int);

}  // namespace spillway::kernels::cuda
