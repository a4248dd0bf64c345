#include <algorithm>
#include <array>

#include "kernels/array/top_k.hpp"
#include "kernels/machine/cpu_machine.hpp"
#include "kernels/machine/cpu_vectors.hpp"

namespace spillway::kernels::array {
namespace {

constexpr unsigned sifted_cells = 32;

/// Goes past whole lots of neighbouring cells in which none beats the limit or is NaN.
template <bool Largest, class T>
SPILLWAY_LOOP unsigned skip_worse(const T* cells, unsigned i, unsigned size, T limit) {
  for (; i + sifted_cells <= size; i += sifted_cells) {
    const T* lot = cells + i;
    BitsOf<T> any = 0;
#pragma omp simd reduction(| : any)
    for (unsigned j = 0; j < sifted_cells; ++j) {
      any |= (Largest ? lot[j] <= limit : lot[j] >= limit) ? 0 : 1;
    }
    if (any != 0) break;
  }
  return i;
}

/// Lists the cells that beat the k-th best so far, and finds that anew whenever the list is full.
template <bool Largest, class T>
void select_best_of_chunk(const BestOfChunks<T>& pass, Index line, Index chunk) {
  const Index start = pass.start_of(chunk);
  const auto size = static_cast<unsigned>(pass.start_of(chunk + 1) - start);
  const T* cells = &pass.from(line, start);
  const Index stride = pass.from.strides.col;
  std::array<Candidate<T>, 2 * KeepBest::most_kept> list;  // NOLINT(*-member-init): a cost per line
  const auto last_kept = list.begin() + pass.k - 1;
  const auto full = list.begin() + std::max(2 * pass.k, 16);
  const auto skip = cpu::widest<skip_worse<Largest, T>>();
  auto end = list.begin();
  unsigned i = 0;
  for (; i < size && end != full; ++i) *end++ = {pass.key(cells[i * stride]), i};
  while (i < size) {
    std::nth_element(list.begin(), last_kept, end);
    end = last_kept + 1;
    const T limit = cells[last_kept->place * stride];
    while (i < size && end != full) {
      if (stride == 1) i = skip(cells, i, size, limit);
      for (const unsigned last = std::min(i + sifted_cells, size); i < last && end != full; ++i) {
        const T cell = cells[i * stride];
        // Nearly all fail this test, which needs no key. It is false for NaN.
        if (Largest ? cell <= limit : cell >= limit) continue;
        if (pass.key(cell) < last_kept->key) *end++ = {pass.key(cell), i};
      }
    }
  }
  std::nth_element(list.begin(), last_kept, end);
  std::sort(list.begin(), last_kept);
  for (int rank = 0; rank < pass.k; ++rank) pass.keep(line, chunk, rank, start + list[rank].place);
}

}  // namespace

template <class T>
void select_best(CpuMachine& /*machine*/, const BestOfChunks<T>& pass) {
  const auto select = pass.largest ? select_best_of_chunk<true, T> : select_best_of_chunk<false, T>;
  CpuMachine::each(
      pass.lines * pass.chunks, [&](Index i) { select(pass, i % pass.lines, i / pass.lines); },
      pass.length / pass.chunks);
}

#define SPILLWAY_INSTANCE(name, Cell, ...) \
  template void select_best(CpuMachine&, const BestOfChunks<Cell>&);
SPILLWAY_WORKING_TYPES(SPILLWAY_INSTANCE)
#undef SPILLWAY_INSTANCE

}  // namespace spillway::kernels::array
