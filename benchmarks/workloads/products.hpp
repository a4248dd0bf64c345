// Workloads bound by arithmetic. Each product is checked through a random vector.
#pragma once

#include "workload.hpp"

namespace bench {

template <sw::Real T>
Problem<T> gram(sw::Runtime& rt, Shape shape);

template <sw::Real T>
Problem<T> gemm(sw::Runtime& rt, Shape shape);

}  // namespace bench
