// A convolution by an FFT or a Winograd transform mixes all cells of an image, so a NaN, an
// infinity or a far outlier would spoil windows that do not hold it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "device/kernel.hpp"
#include "kernels/nn/problems.hpp"

namespace spillway::kernels::nn {

std::size_t outlier_guard_bytes(const Convolution& problem);

/// Follows such a convolution. Finds the examples that have such cells, and computes again, term by
/// term, the results that they take part in. `room` has `outlier_guard_bytes`.
void guard_against_outliers(cudaStream_t stream, const device::Launch& launch, std::byte* room);

}  // namespace spillway::kernels::nn
