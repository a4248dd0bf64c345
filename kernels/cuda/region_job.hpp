// The parameters of a generated kernel, as the host writes them and the device reads them. They
// are a table of jobs, one per block. A job is a frame, then the inputs, the outputs' addresses
// and the scalars.
#pragma once

namespace spillway::kernels::cuda {

constexpr int region_threads = 256;
constexpr int table_bytes = 4000;

struct RegionFrame {
  int rows, cols;
  int chunk_rows, col_chunks, chunks;
  unsigned finished;
  long row_origin, col_origin;
};

struct RegionInput {
  const void* cells;
  int row_stride, col_stride;
};

}  // namespace spillway::kernels::cuda
