#include "tests/shim/mistakes_kernels.hpp"

namespace spillway::shim {

struct Table {
  double* cells[2];
  int count;
};

__global__ void add_one(double* cell) { *cell += 1; }

__global__ void add_one_to_each(const Table table) {
  for (int i = 0; i < table.count; ++i) *table.cells[i] += 1;
}

void increment(double* cell, cudaStream_t stream) { add_one<<<1, 1, 0, stream>>>(cell); }

void increment_in_table(double* cell, double* never_used, cudaStream_t stream) {
  const cudaLaunchConfig_t config{1, 1, 0, stream, nullptr, 0};
  cudaLaunchKernelEx(&config, add_one_to_each, Table{{cell, never_used}, 1});
}

}  // namespace spillway::shim
