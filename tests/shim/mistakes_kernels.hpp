#pragma once

#include <cuda_runtime_api.h>

namespace spillway::shim {

/// Each adds 1 to a cell, through a parameter and through the first slot of a table.
void increment(double* cell, cudaStream_t stream);
void increment_in_table(double* cell, double* never_used, cudaStream_t stream);

}  // namespace spillway::shim
