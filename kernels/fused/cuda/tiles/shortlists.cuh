// The best cells of each row of a chunk. The four lanes that share a row keep its list in their
// registers, in order. Of n cells in no order only about k log(n / k) ever join it, and a warp
// enters one into each of its lists at once. NVRTC compiles this.
#pragma once

#include "kernels/fused/cuda/tiles/share.cuh"

namespace spillway::kernels::cuda {

/// Each lane has `Count` entries of a list. NaN is the largest, and the first wins a tie.
template <class At, int Count, bool Largest>
class Shortlists {
  using T = typename At::Cell;
  static constexpr int cells = At::slots * At::width;

 public:
  __device__ Shortlists() {
    EACH(turn, 2) {
      limits_[turn] = none();
      EACH(i, Count) lists_[turn][i] = none();
    }
  }

  __device__ __forceinline__ void add(typename At::Cells& tile, const At& at) {
    unsigned waiting[2] = {};
    EACH(turn, 2) {
      // Every cell passes a NaN.
      const T limit = limits_[turn].col == no_col ? quiet_nan<T>() : limits_[turn].value;
      EACH(slot, At::slots) EACH(i, At::width) {
        const T cell = tile.at(turn, slot, i);
        if (at.has_col(slot, i) && !(Largest ? cell <= limit : cell >= limit)) {
          waiting[turn] |= 1U << (slot * At::width + i);
        }
      }
    }
    while (__any_sync(~0U, (waiting[0] | waiting[1]) != 0)) {
      EACH(turn, 2) {
        const int next = __ffs(waiting[turn]) - 1;
        const Entry own{pick(tile, turn, next), at.col(next / At::width, next % At::width)};
        const bool joins = next >= 0 && precedes(own, limits_[turn]);
        const unsigned joining = __ballot_sync(~0U, joins) >> (threadIdx.x & 28) & 15;
        const int leader = __ffs(joining) - 1;
        if (!joins || leader == lane()) waiting[turn] &= waiting[turn] - 1;
        const Entry chosen = of_lane(own, leader);
        insert(turn, either(joining != 0, chosen, none()));
      }
    }
  }

  __device__ __forceinline__ void close(const At& at, const TileOutput& values,
                                        const TileOutput& positions) const {
    EACH(turn, 2) EACH(i, Count) {
      const int rank = lane() * Count + i;
      if (!at.has_row(turn) || rank >= values.width) continue;
      const Int place =
          (Int{at.row(turn)} * at.frame.col_chunks + at.chunk.y) * values.width + rank;
      static_cast<T*>(values.cells)[place] = lists_[turn][i].value;
      static_cast<Int*>(positions.cells)[place] = at.frame.col_origin + lists_[turn][i].col;
    }
  }

 private:
  static constexpr int no_col = 0x7fffffff;

  struct Entry {
    T value;
    int col;
  };

  static __device__ Entry none() { return {Largest ? lowest<T>() : quiet_nan<T>(), no_col}; }
  static __device__ int lane() { return threadIdx.x % 4; }
  static __device__ Entry of_lane(Entry own, int lane) {
    return {__shfl_sync(~0U, own.value, lane, 4), __shfl_sync(~0U, own.col, lane, 4)};
  }

  static __device__ bool is_below(T a, T b) { return !(a >= b) & !is_nan(a); }
  static __device__ bool beats(T a, T b) { return Largest ? is_below(b, a) : is_below(a, b); }
  static __device__ bool precedes(Entry a, Entry b) {
    return beats(a.value, b.value) | (!beats(b.value, a.value) & (a.col < b.col));
  }

  /// Registers have no addresses, so each bit of the index halves the cells.
  template <int First = 0, int Size = cells>
  static __device__ __forceinline__ T pick(typename At::Cells& tile, int turn, int index) {
    if constexpr (Size == 1) {
      return tile.at(turn, First / At::width, First % At::width);
    } else {
      const T low = pick<First, Size / 2>(tile, turn, index);
      const T high = pick<First + Size / 2, Size / 2>(tile, turn, index);
      return (index & Size / 2) != 0 ? high : low;
    }
  }

  static __device__ Entry either(bool is_first, Entry first, Entry second) {
    return {is_first ? first.value : second.value, is_first ? first.col : second.col};
  }

  __device__ __forceinline__ void insert(int turn, Entry entry) {
    Entry(&list)[Count] = lists_[turn];
    Entry above = of_lane(list[Count - 1], lane() - 1);
    bool moves_down = lane() > 0 && precedes(entry, above);
    EACH(i, Count) {
      const Entry old = list[i];
      const bool gives_way = precedes(entry, old);
      list[i] = either(moves_down, above, either(gives_way, entry, old));
      above = old;
      moves_down = gives_way;
    }
    limits_[turn] = of_lane(list[Count - 1], 3);
  }

  Entry lists_[2][Count];
  Entry limits_[2];  ///< The last of each list.
};

}  // namespace spillway::kernels::cuda
