#include "steps.hpp"

#include <vector>

#include "clock.hpp"

namespace bench {

using Cells = sw::Matrix<double>;

Step descent_step(sw::Runtime& rt, const Cells& X, bool reads) {
  return [X, reads, y = (X.slice(sw::all, {0, 1}) > 0).eval(),
          w = rt.zeros<double>(X.cols(), 1)]() mutable {
    w -= matmul(X.t(), sigmoid(matmul(X, w)) - y) / X.rows();
    if (reads) {
      static_cast<void>(sum(w * w).item());
    } else {
      w.eval();
    }
  };
}

Step kmeans_step(sw::Runtime& rt, const Cells& X, Index count) {
  return [&rt, X, count, K = X.slice({0, count}).eval()]() mutable {
    const auto label = argmin(sum(K * K, sw::per_row).t() - 2 * matmul(X, K.t()), sw::per_row);
    K = (sum_by_group(X, label, count) /
         maximum(sum_by_group(rt.full<double>(X.rows(), 1, 1), label, count), 1))
            .eval();
  };
}

Step stencil_step(Cells grid) {
  return [U = std::move(grid)]() mutable {
    const sw::Range rows{1, U.rows() - 1};
    const sw::Range cols{1, U.cols() - 1};
    U.set(rows, cols,
          0.25 * (U.slice({0, U.rows() - 2}, cols) + U.slice({2, U.rows()}, cols) +
                  U.slice(rows, {0, U.cols() - 2}) + U.slice(rows, {2, U.cols()})));
    U.eval();
  };
}

StepCost measure_step(sw::Runtime& rt, const Step& step, int runs) {
  constexpr int untimed_steps = 5;
  constexpr int steps = 20;
  const auto repeat = [&](int count) {
    for (int i = 0; i < count; ++i) step();
    rt.wait();
  };
  repeat(untimed_steps);
  std::vector<double> times(runs);
  for (double& each : times) {
    rt.reset_stats();
    each = seconds_of([&] { repeat(steps); }) / steps;
  }
  const sw::Stats stats = rt.stats();
  const auto share = [](std::uint64_t total) { return static_cast<double>(total) / steps; };
  // The closing `wait` is a meeting, but no step's.
  return {median(times),
          share(stats.tasks),
          share(stats.meetings - (rt.ranks() > 1 ? 1 : 0)),
          share(stats.exchanges),
          share(stats.bytes_written),
          share(stats.bytes_between_devices),
          share(stats.bytes_to_other_ranks),
          share(stats.bytes_from_other_ranks)};
}

}  // namespace bench
