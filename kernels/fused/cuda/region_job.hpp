// The parameter of a generated kernel, as the host writes it and the device reads it: a table with
// a job for each block. Jobs that differ only in where their blocks lie share a form.
//   form: a `RegionFrame`, the `RegionStrides` of each input, and the scalars
//   job:  its form's index, a `RegionOrigin` if the program uses positions, and the addresses of
//         the inputs and the outputs
// Forms fill the table from the front, and jobs from the back.
#pragma once

namespace spillway::kernels::cuda {

constexpr int region_threads = 256;
/// A launch costs more the larger its parameter is, and most launches have few jobs.
constexpr int table_bytes = 4000;

struct RegionFrame {
  int rows, cols;
  int chunk_rows, col_chunks, chunks;
  unsigned finished;
};

struct RegionStrides {
  int row, col;
};

struct RegionOrigin {
  long row, col;
};

}  // namespace spillway::kernels::cuda
