// A tile times a dense block of several columns.
//
// A block lists its entries in shared memory, and deals them to its teams in equal stretches
// however the rows fall. A team writes each row that lies within its stretch. One that ends a row
// which others began adds their carries.
#pragma once

#include "kernels/sparse/dots.hpp"
#include "kernels/sparse/teams.cuh"

namespace spillway::kernels::sparse::teams {

/// In place of `SampledValues`.
struct StoredValues {};

/// So that one kernel serves for both kinds of totals.
template <class T>
struct WideFold {
  template <class Total>
  explicit WideFold(const RowFold<T, Total>& job)
      : pattern(job.pattern),
        values(job.values),
        dense(job.dense),
        result(job.result),
        carries(job.carries),
        width(job.width),
        rounds(!std::is_same_v<Total, double>),
        shape(job.width, sizeof(T)) {}

  Pattern pattern;
  const T *values, *dense;
  void* result;
  double* carries;
  int width;
  bool rounds;
  Shape shape;
};

template <class T>
struct alignas(2 * sizeof(T)) StoredEntry {
  unsigned col;
  T value;
};

template <class T>
struct SampledEntry {
  unsigned col;
  T operands[DotSteps::most_columns];
};

template <class T, class Values>
using Entry =
    std::conditional_t<std::is_same_v<Values, StoredValues>, StoredEntry<T>, SampledEntry<T>>;

/// For a block's entries, with a step to spare, and later for its teams' carries.
template <class T, int Size, class Values>
__host__ __device__ int list_bytes(const Shape& shape) {
  const int for_entries = (shape.items() + quad) * sizeof(Entry<T, Values>);
  constexpr int for_carries = threads * Size * sizeof(double);
  return for_entries > for_carries ? for_entries : for_carries;
}

template <class T>
__device__ void list_entries(const WideFold<T>& job, const Share& share, StoredValues,
                             StoredEntry<T>* entries) {
#pragma unroll 4
  for (int i = threadIdx.x; i < share.count; i += threads) {
    entries[i] = {static_cast<unsigned>(__ldcs(job.pattern.columns + share.first + i)),
                  __ldcs(job.values + share.first + i)};
  }
}

template <class T>
__device__ void list_entries(const WideFold<T>& job, const Share& share,
                             const SampledValues<T>& sampled, SampledEntry<T>* entries) {
  prefetch(job.pattern, share, sampled.left, job.width);
#pragma unroll 4
  for (int i = threadIdx.x; i < share.count; i += threads) {
    SampledEntry<T> entry{static_cast<unsigned>(__ldcs(job.pattern.columns + share.first + i))};
    EACH(k, DotSteps::most_columns) {
      if (k < sampled.steps.columns)
        entry.operands[k] = __ldcs(sampled.columns[k] + share.first + i);
    }
    entries[i] = entry;
  }
}

template <class T, int Size, class Values>
__global__ void __launch_bounds__(threads, std::is_same_v<Values, StoredValues> ? 8 : 6)
    fold_teams(const __grid_constant__ Table<WideFold<T>> table,
               const __grid_constant__ Values sampled) {
  constexpr bool samples = !std::is_same_v<Values, StoredValues>;
  using Wide = Pack<double, Size>;
  __shared__ Wide heads[threads];
  extern __shared__ Pack<double, 4> lists[];
  const WideFold<T>& job = table.jobs[samples ? 0 : blockIdx.y];
  const Shape& shape = table.jobs[0].shape;
  auto* entries = reinterpret_cast<Entry<T, Values>*>(lists);
  auto* ends = reinterpret_cast<short*>(lists) + list_bytes<T, Size, Values>(shape) / sizeof(short);
  const int blocks = gridDim.x / shape.slabs;
  const int block = blockIdx.x % blocks;
  if (block * shape.chunks_per_block >= job.pattern.chunks) return;
  const Share share(job.pattern, block, shape.chunks_per_block);
  list_entries(job, share, sampled, entries);
  share.list_ends(job.pattern, ends, threads);
  __syncthreads();

  const int lane = threadIdx.x & (shape.lanes() - 1);
  const int col = (blockIdx.x / blocks * shape.lanes() + lane) * Size;
  const Index first_cell = Index{share.first_row} * job.width + col;
  const auto store = [&](int row, const Wide& total) {
    if (col >= job.width) return;
    const Index cell =
        first_cell + Word{static_cast<unsigned>(row)} * static_cast<unsigned>(job.width);
    if (std::is_same_v<T, float> && job.rounds) {
      *reinterpret_cast<Pack<T, Size>*>(static_cast<T*>(job.result) + cell) =
          total.template as<T>();
    } else {
      *reinterpret_cast<Wide*>(static_cast<double*>(job.result) + cell) = total;
    }
  };
  const auto pass_on = [&](Index place, const Wide& total) {
    if (col < job.width) *reinterpret_cast<Wide*>(job.carries + place * job.width + col) = total;
  };
  const auto finish = [&](int row, const Wide& total) {
    row == 0 && block > 0 ? pass_on(job.pattern.chunks + block, total) : store(row, total);
  };
  for (int row = threadIdx.x >> shape.lane_bits; row < share.rows;
       row += threads >> shape.lane_bits) {
    if (ends[row] == ends[row + 1]) finish(row, {});
  }

  const Stretch own(shape, share.count);
  int row = own.begin < own.end ? share.row_of(own.begin, ends) : share.rows;
  const bool ends_shared_row =
      row < share.rows && (row == 0 || ends[row] < own.begin) && ends[row + 1] <= own.end;
  const int shared_row = ends_shared_row ? row : -1;
  const Rows<T, Size> dense(job.dense, col, job.width);
  const T* left_cells = job.dense;
  if constexpr (samples) left_cells = sampled.left + Index{share.first_row} * job.width;
  const Rows<T, Size> left(left_cells, col, job.width);
  Wide total{};
  // Teams that shuffle stay together.
  for (int first = own.begin; samples ? __any_sync(~0U, first < own.end) : first < own.end;) {
    const int row_end = ends[row + 1];
    const int count = min(min(row_end, own.end) - first, quad);
    Pack<T, Size> cells[quad];
    T values[quad];
    EACH(u, quad) {
      if constexpr (samples) {
        if (u < count) cells[u] = dense[entries[first + u].col];
      } else if (u < count) {
        const StoredEntry<T> entry = entries[first + u];
        cells[u] = dense[entry.col];
        values[u] = entry.value;
      }
    }
    Wide terms[quad];
    if constexpr (samples) {
      Pack<T, Size> factor;
      if (count > 0) factor = left[row];
      const SampledEntry<T>& entry = entries[first + lane % quad];
      const T operands[] = {entry.operands[0], entry.operands[1]};
      double parts[quad];
      EACH(u, quad) {
        terms[u] = cells[u].template as<double>();
        parts[u] = add_dot<T>(0, factor.template as<double>(), terms[u]);
      }
      const T value = sampled.value_of(add_across(parts, shape.lane_bits), [&](int column) {
        return column == 0 ? operands[0] : operands[1];
      });
      EACH(u, quad) values[u] = __shfl_sync(~0U, value, u, quad);
    }
    EACH(u, quad) {
      if (u >= count) break;
      if (!samples) terms[u] = cells[u].template as<double>();
      EACH(c, Size) total.cells[c] = add_product<T>(total.cells[c], values[u], terms[u].cells[c]);
    }
    first += count;
    if (count == 0 || first < row_end || row == share.rows) continue;
    if (row == shared_row) {
      heads[threadIdx.x] = total;
    } else {
      store(row, total);
    }
    total = {};
    if (++row < share.rows && ends[row + 1] == first && first < own.end)
      row = share.row_of(first, ends);
  }
  auto* carries = reinterpret_cast<Wide*>(lists);
  __syncthreads();
  carries[threadIdx.x] = total;
  __syncthreads();

  // Of the teams from the one that began a row, up to a thread.
  const auto carried = [&](int of_row, int end) {
    Wide sum{};
    for (int other = (ends[of_row] / own.length << shape.lane_bits) + lane; other < end;
         other += shape.lanes()) {
      EACH(c, Size) sum.cells[c] += carries[other].cells[c];
    }
    return sum;
  };
  if (ends_shared_row) {
    total = carried(shared_row, threadIdx.x);
    EACH(c, Size) total.cells[c] += heads[threadIdx.x].cells[c];
    finish(shared_row, total);
  }
  if (threadIdx.x < shape.lanes()) pass_on(block, carried(share.rows, threads));
}

/// The tiles have one width. With sampled values, there is only one.
template <class T, class Total, class Values>
void fold(cudaStream_t stream, const std::vector<RowFold<T, Total>>& jobs, const Values& values) {
  const auto table = table_of(std::vector<WideFold<T>>(jobs.begin(), jobs.end()));
  const Shape& shape = table.jobs[0].shape;
  const dim3 grid(most_blocks(jobs, shape.chunks_per_block) * shape.slabs, jobs.size());
  with_pack<T>(shape, [&](auto pack) {
    const int shared_bytes =
        list_bytes<T, pack.value, Values>(shape) + (shape.items() + 2) * sizeof(short);
    fold_teams<T, pack.value, Values><<<grid, threads, shared_bytes, stream>>>(table, values);
  });
  add_carries(stream, jobs, shape.chunks_per_block);
}

}  // namespace spillway::kernels::sparse::teams
