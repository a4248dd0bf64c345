// Steps of iterative programs, for the commands that study what a step costs apart from arithmetic.
#pragma once

#include <functional>

#include "workload.hpp"

namespace bench {

/// It holds its own state.
using Step = std::function<void()>;

/// Of logistic regression. With `reads`, it ends by reading a number.
Step descent_step(sw::Runtime& rt, const sw::Matrix<double>& X, bool reads);
Step kmeans_step(sw::Runtime& rt, const sw::Matrix<double>& X, Index count);
/// Of Jacobi's method, by slices and `set`.
Step stencil_step(sw::Matrix<double> grid);

/// Of one step, on this rank.
struct StepCost {
  double seconds = 0;  ///< The median of the runs.
  double tasks = 0, meetings = 0, exchanges = 0;
  double bytes_written = 0, bytes_between_devices = 0, bytes_sent = 0, bytes_received = 0;
};

StepCost measure_step(sw::Runtime& rt, const Step& step, int runs);

}  // namespace bench
