#pragma once

#include "kernels/types/reducers.hpp"

namespace spillway::kernels {

/// What another lane holds, whose number wraps around. The whole warp calls it.
template <class Number>
__device__ Number of_lane(Number value, int lane) {
  return __shfl_sync(~0U, value, lane);
}
inline __device__ Scaled of_lane(Scaled value, int lane) {
  return {of_lane(value.value, lane), of_lane(value.exponent, lane)};
}

}  // namespace spillway::kernels
