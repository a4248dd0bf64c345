#pragma once

#include "kernels/strides.hpp"

namespace spillway::kernels::cpu {

/// Copies cells that have any strides to rows that lie `pitch` apart. It is for a source whose rows
/// are not contiguous, and quickest if its columns are. For reals and unsigned numbers.
template <class T>
void copy_turned(T* to, Index pitch, const T* from, Strides strides, Index rows, Index cols);

}  // namespace spillway::kernels::cpu
