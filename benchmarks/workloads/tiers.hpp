// Workloads that cross the link between the host and the devices.
#pragma once

#include "workload.hpp"

namespace bench {

/// A product whose operands start on the host, and whose result ends there.
template <sw::Real T>
Problem<T> spill_gemm(sw::Runtime& rt, Shape shape);

/// A matrix's way from pageable memory and back, in three stages.
template <sw::Real T>
Problem<T> transfer(sw::Runtime& rt, Shape shape);

}  // namespace bench
