// The kernels that are compiled ahead of time: they do not depend on a user's expression.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <vector>

#include "kernels/types/elements.hpp"

namespace spillway::kernels::cuda {

struct MergeJob {
  const std::byte* parts;  ///< `count` of them, back to back. Null if they are listed instead.
  std::byte* to;
  double divisor;
  int count;
  int cells;
  bool finish;
};

/// Merges each job's parts, in an order that its `count` and `cells` fix.
void launch_merges(cudaStream_t stream, PartKind kind, const std::vector<MergeJob>& jobs);
/// The same for one job, of up to 64 parts that lie anywhere.
void launch_merge(cudaStream_t stream, PartKind kind, MergeJob job,
                  const std::vector<std::byte*>& parts);

struct CopyJob {
  const std::byte* from;
  std::byte* to;
  long row_stride, col_stride, to_stride;  ///< In cells.
  int rows, cols;
};

/// The jobs run in no order, so their destinations must not overlap.
void launch_copies(cudaStream_t stream, ElementType type, const std::vector<CopyJob>& jobs);

}  // namespace spillway::kernels::cuda
