// Products in tiles, on compute capability 9.0. NVRTC compiles the headers of this folder too.
//
// Eight warps of a block make one tile of the result at a time, in registers: each warp 16 rows,
// and each thread a quarter of two of those. It goes along the inner extent a slab at a time. The
// left operand is read where it lies. The right one is packed first, so that each of its slabs is
// one run of bytes in the order that the tensor cores take them.
#pragma once

#ifdef __CUDACC__
#define SPILLWAY_ON_BOTH __host__ __device__
#else
#define SPILLWAY_ON_BOTH
#endif

namespace spillway::kernels::cuda {

struct TileShape {
  static constexpr int threads = 256;  ///< That multiply.
  static constexpr int feeders = 128;
  static constexpr int stages = 5;
  static constexpr int processors = 132;  ///< Of a large card.
  static constexpr int rows = 128;
  static constexpr int slab_row_bytes = 128;
  static constexpr int left_slab_bytes = rows * slab_row_bytes;
  /// The start of shared memory is left to what the kernel does with its tiles.
  static constexpr int reserved_bytes = 8192;

  /// The narrowest that holds a whole row of the result, or else the widest.
  static constexpr SPILLWAY_ON_BOTH TileShape for_result(int cell_bytes, int result_cols) {
    int width = slab_row_bytes / cell_bytes;
    while (width < result_cols && width * cell_bytes < 512) width *= 2;
    return {cell_bytes, width};
  }

  [[nodiscard]] constexpr SPILLWAY_ON_BOTH int depth() const { return slab_row_bytes / cell_bytes; }
  [[nodiscard]] constexpr SPILLWAY_ON_BOTH int slabs(int inner) const {
    return (inner + depth() - 1) / depth();
  }
  [[nodiscard]] constexpr SPILLWAY_ON_BOTH int across(int result_cols) const {
    return (result_cols + cols - 1) / cols;
  }
  /// A `float` is packed as three `bfloat16`.
  [[nodiscard]] constexpr SPILLWAY_ON_BOTH int right_slab_bytes() const {
    return depth() * cols * (cell_bytes == 4 ? 6 : 8);
  }
  [[nodiscard]] constexpr SPILLWAY_ON_BOTH long packed_bytes(int inner, int result_cols) const {
    return long{right_slab_bytes()} * slabs(inner) * across(result_cols);
  }
  [[nodiscard]] constexpr SPILLWAY_ON_BOTH int stage_bytes() const {
    return left_slab_bytes + right_slab_bytes();
  }
  [[nodiscard]] constexpr SPILLWAY_ON_BOTH int shared_bytes() const {
    return reserved_bytes + stages * (stage_bytes() + 16);
  }

  /// How many of a result's tiles a block should take. It starts with nothing on its way, which
  /// would cost a short tile as much again.
  [[nodiscard]] constexpr SPILLWAY_ON_BOTH int tiles_per_block(long tiles, int inner) const {
    const long to_spread = (tiles + processors - 1) / processors;
    const int to_repay = (32 + slabs(inner) - 1) / slabs(inner);
    return to_spread < to_repay ? static_cast<int>(to_spread) : to_repay;
  }

  int cell_bytes;
  int cols;
};

/// How the eight warps share a product that sums down the columns of tiles. Those are in groups of
/// 16, and a slab of the factor is in strips of 8 columns.
struct ColShares {
  /// For each thread, in fours.
  static constexpr int most_sums = 16;

  constexpr SPILLWAY_ON_BOTH ColShares(int cell_bytes, int tile_cols)
      : groups((tile_cols + 15) / 16),
        strips(TileShape::slab_row_bytes / cell_bytes / 8),
        group_ways(groups == 1                  ? 1
                   : groups == 2 || strips == 4 ? 2
                                                : 4),
        row_ways(8 / strips / group_ways),
        own_groups((groups + group_ways - 1) / group_ways) {}

  /// From row to row of the tile, which is kept in shared memory as `double`. An odd multiple of 32
  /// keeps reads free of bank conflicts.
  [[nodiscard]] constexpr SPILLWAY_ON_BOTH int pitch_bytes() const {
    return own_groups * group_ways * 128 + 32;
  }

  int groups, strips, group_ways, row_ways, own_groups;
};

/// A matrix where it lies.
struct TileOperand {
  const void* cells;
  int row_stride, col_stride;
};

}  // namespace spillway::kernels::cuda
