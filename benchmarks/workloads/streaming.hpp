// Workloads bound by memory bandwidth.
#pragma once

#include "workload.hpp"

namespace bench {

template <sw::Real T>
Problem<T> ridge(sw::Runtime& rt, Shape shape);

template <sw::Real T>
Problem<T> logistic(sw::Runtime& rt, Shape shape);

template <sw::Real T>
Problem<T> moments(sw::Runtime& rt, Shape shape);

template <sw::Real T>
Problem<T> fused(sw::Runtime& rt, Shape shape);

}  // namespace bench
