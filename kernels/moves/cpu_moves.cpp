#include "kernels/moves/cpu_moves.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "device/sizes.hpp"
#include "kernels/fused/cpu/strip_loops.hpp"
#include "kernels/machine/cpu_kernel.hpp"
#include "kernels/machine/cpu_vectors.hpp"
#include "kernels/moves/cpu_transposes.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::cpu {
namespace {

/// Each row is a copy of a row, or of one cell.
template <class T>
SPILLWAY_LOOP void copy_rows(T* to, Index pitch, const T* from, Index row_stride, bool spreads,
                             Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row, to += pitch, from += row_stride) {
    if (spreads) {
      std::fill_n(to, cols, T{*from});
    } else {
      std::copy_n(from, cols, to);
    }
  }
}

template <class T>
void copy_typed(T* to, Index to_stride, const T* from, Strides strides, Index rows, Index cols) {
  const bool is_dense = to_stride == cols;
  if (is_dense && (strides.col == 1 || cols == 1) && strides.row == cols) {
    std::copy_n(from, rows * cols, to);
  } else if (is_dense && (strides.col == 0 || cols == 1) && strides.row == 0) {
    widest<copy_rows<T>>()(to, 0, from, 0, true, 1, rows * cols);
  } else if ((strides.col == 0 || strides.col == 1) && cols > 1) {
    widest<copy_rows<T>>()(to, to_stride, from, strides.row, strides.col == 0, rows, cols);
  } else {
    copy_turned(to, to_stride, from, {0, strides.row, strides.col}, rows, cols);
  }
}

/// Calls `body(first, count)` on the cores, with few enough cells to stay in a cache.
template <class Body>
void for_each_stretch(Index cells, const Body& body) {
  constexpr Index longest = 4096;
  for_each_index(device::ceil_div(cells, longest), [&](std::size_t i) {
    const Index first = static_cast<Index>(i) * longest;
    body(first, std::min(longest, cells - first));
  });
}

}  // namespace

void copy_cells(ElementType type, std::byte* to, Index to_stride, const std::byte* from,
                Strides strides, Index rows, Index cols) {
  with_bits(type, [&]<class T>(T) {
    copy_typed(reinterpret_cast<T*>(to), to_stride,
               reinterpret_cast<const T*>(from) + strides.offset, strides, rows, cols);
  });
}

void merge_in_turn(const MergeProblem& problem, std::span<const std::byte* const> parts,
                   std::byte* to) {
  const ReduceLoops loops = find_reduce_loops(problem.kind);
  for_each_stretch(problem.cells, [&](Index first, Index count) {
    std::vector<std::byte> states(count * loops.state_bytes);
    loops.start(states.data(), count);
    for (const std::byte* part : parts) {
      loops.merge(states.data(), part + first * loops.state_bytes, count);
    }
    loops.deliver(to, first, states.data(), count, problem.finish, problem.divisor);
  });
}

void merge_in_pairs(const MergeProblem& problem, std::span<const std::byte* const> parts,
                    std::byte* to) {
  const ReduceLoops loops = find_reduce_loops(problem.kind);
  const unsigned width = std::bit_ceil(static_cast<unsigned>(std::bit_width(problem.slots)));
  for_each_stretch(problem.cells, [&](Index first, Index count) {
    const std::size_t size_bytes = count * loops.state_bytes;
    std::vector<std::byte> stack(size_bytes * std::max<std::size_t>(std::bit_width(width) - 1, 1));
    auto part = parts.begin();
    const auto next_part = [&] { return *part++ + first * loops.state_bytes; };
    const auto merge = [&](const auto& self, unsigned slot, unsigned size,
                           std::byte* into) -> void {
      std::copy_n(next_part(), size_bytes, into);
      for (unsigned half = 1; half < size; half *= 2) {
        if ((problem.slots >> (slot + half) & 1U) == 0) continue;
        if (half > 1) self(self, slot + half, half, into + size_bytes);
        loops.merge(into, half > 1 ? into + size_bytes : next_part(), count);
      }
    };
    merge(merge, 0, width, stack.data());
    loops.deliver(to, first, stack.data(), count, problem.finish, problem.divisor);
  });
}

}  // namespace spillway::kernels::cpu
