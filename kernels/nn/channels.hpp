// Between a cell per channel and a cell per pixel, on either machine.
#pragma once

#include "kernels/machine/machine.hpp"
#include "kernels/nn/problems.hpp"

namespace spillway::kernels::nn {

template <class T, class Machine>
void run(Machine& machine, const SpreadChannels& problem, const Launch& launch) {
  const T* channels = as<T>(launch.inputs[0]);
  T* image = as<T>(launch.outputs[0]);
  const Index first = problem.first;
  const Index area = problem.area;
  machine.each(problem.count, SPILLWAY_BODY(Index i) { image[i] = channels[(first + i) / area]; });
}

/// A large channel is summed in interleaved parts, so that no one thread walks all of it.
inline Index parts_of(const SumChannels& problem) {
  return device::ceil_div<Index>(problem.area, 256);
}

inline std::size_t scratch_bytes(const SumChannels& problem) {
  return parts_of(problem) == 1 ? 0 : problem.channels * parts_of(problem) * sizeof(double);
}

template <class Machine, class From, class To>
void sum_parts(Machine& machine, const From* from, To* to, Index runs, Index length, Index parts) {
  const auto sum_part = SPILLWAY_BODY(Index i) {
    const From* run = from + i / parts * length;
    double total = 0;
    for (Index j = i % parts; j < length; j += parts) total += run[j];
    to[i] = static_cast<To>(total);
  };
  machine.each(runs * parts, sum_part, length / parts);
}

template <class T, class Machine>
void run(Machine& machine, const SumChannels& problem, const Launch& launch) {
  const T* image = as<T>(launch.inputs[0]);
  T* sums = as<T>(launch.outputs[0]);
  const Index parts = parts_of(problem);
  if (parts == 1) return sum_parts(machine, image, sums, problem.channels, problem.area, 1);
  auto* partial = as<double>(launch.scratch);
  sum_parts(machine, image, partial, problem.channels, problem.area, parts);
  sum_parts(machine, partial, sums, problem.channels, parts, 1);
}

}  // namespace spillway::kernels::nn
