// Work on a grid, in which each point needs its four neighbours.
#pragma once

#include "workload.hpp"

namespace bench {

/// `count` Jacobi sweeps over a dense grid, by slices and `set`.
template <sw::Real T>
Problem<T> stencil(sw::Runtime& rt, Shape shape);

/// `count` steps of conjugate gradients on the grid's sparse five-point matrix.
template <sw::Real T>
Problem<T> sparse_cg(sw::Runtime& rt, Shape shape);

}  // namespace bench
