#include "kernels/moves/cpu_moves.hpp"

#include <algorithm>
#include <vector>

#include "device/sizes.hpp"
#include "kernels/fused/cpu/strip_loops.hpp"
#include "kernels/machine/cpu_kernel.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::cpu {
namespace {

template <class T>
void copy_typed(T* to, Index to_stride, const T* from, Strides strides, Index rows, Index cols) {
  if ((strides.col == 0 || strides.col == 1) && cols > 1) {
    for (Index row = 0; row < rows; ++row) {
      if (strides.col == 1) {
        std::copy_n(from + row * strides.row, cols, to + row * to_stride);
      } else {
        std::fill_n(to + row * to_stride, cols, from[row * strides.row]);
      }
    }
    return;
  }
  // In bands, so that a transposed source's cache lines are used up before they are dropped.
  constexpr Index band = 32;
  for (Index first = 0; first < cols; first += band) {
    const Index end = std::min(cols, first + band);
    for (Index row = 0; row < rows; ++row) {
      for (Index col = first; col < end; ++col) {
        to[row * to_stride + col] = from[row * strides.row + col * strides.col];
      }
    }
  }
}

}  // namespace

void copy_cells(ElementType type, std::byte* to, Index to_stride, const std::byte* from,
                Strides strides, Index rows, Index cols) {
  with_type(type, [&]<class T>(T) {
    copy_typed(reinterpret_cast<T*>(to), to_stride,
               reinterpret_cast<const T*>(from) + strides.offset, strides, rows, cols);
  });
}

void merge_parts(const MergeProblem& problem, std::span<const std::byte* const> parts,
                 std::byte* to) {
  constexpr Index run = 4096;
  const ReduceLoops loops = find_reduce_loops(problem.kind);
  for_each_index(device::ceil_div(problem.cells, run), [&](std::size_t i) {
    const Index first = static_cast<Index>(i) * run;
    const Index count = std::min(run, problem.cells - first);
    std::vector<std::byte> states(count * loops.state_bytes);
    loops.start(states.data(), count);
    for (const std::byte* part : parts) {
      loops.merge(states.data(), part + first * loops.state_bytes, count);
    }
    loops.deliver(to, first, states.data(), count, problem.finish, problem.divisor);
  });
}

}  // namespace spillway::kernels::cpu
