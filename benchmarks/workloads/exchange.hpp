// The workload that measures the network between ranks.
#pragma once

#include "workload.hpp"

namespace bench {

/// A rotation that sends every block to another rank. The latency of a small reduction and its read
/// is a stage of its own, off the run's clock.
/// @throws std::runtime_error unless the matrix is cut into several panels of whole rows.
template <sw::Real T>
Problem<T> exchange(sw::Runtime& rt, Shape shape);

}  // namespace bench
