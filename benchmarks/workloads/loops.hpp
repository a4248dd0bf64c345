// Workloads bound by the overhead of many small operations.
#pragma once

#include "workload.hpp"

namespace bench {

template <sw::Real T>
Problem<T> parfor(sw::Runtime& rt, Shape shape);

template <sw::Real T>
Problem<T> tiny(sw::Runtime& rt, Shape shape);

}  // namespace bench
