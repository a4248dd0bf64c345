#include "control_plane.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <functional>
#include <vector>

#include "clock.hpp"
#include "json_file.hpp"

namespace bench {
namespace {

Json time_steps(sw::Runtime& rt, int runs, const char* name, const std::function<void()>& step) {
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
  if (rt.rank() == 0) {
    fmt::print("{:<10} {:9.0f} us {:6} tasks {:9} B devices {:9} B ranks\n", name,
               1e6 * median(times), stats.tasks / steps, stats.bytes_between_devices / steps,
               stats.bytes_to_other_ranks / steps);
    std::fflush(stdout);
  }
  return {{"step", name},
          {"seconds", median(times)},
          {"tasks", stats.tasks / steps},
          {"bytes_between_devices", stats.bytes_between_devices / steps},
          {"bytes_to_other_ranks", stats.bytes_to_other_ranks / steps}};
}

}  // namespace

void time_control_plane(const Settings& settings) {
  constexpr Index block_rows = 32;
  constexpr Index cols = 8;
  constexpr Index centres = 8;
  const Index rows = block_rows * settings.control_plane_blocks.value();
  sw::Options options = settings.runtime;
  options.block_size = sw::Bytes{block_rows * cols * sizeof(double)};
  sw::Runtime rt{options};
  Json steps = Json::array();
  const auto report = [&](const char* name, const std::function<void()>& step) {
    steps.push_back(time_steps(rt, settings.runs.value_or(3), name, step));
  };

  const auto X = rt.random_normal<double>(rows, cols, 1).eval();
  const auto y = (X.slice(sw::all, {0, 1}) > 0).eval();
  auto w = rt.zeros<double>(cols, 1);
  const auto descend = [&] { w -= matmul(X.t(), sigmoid(matmul(X, w)) - y) / rows; };
  report("descent", [&] {
    descend();
    w.eval();
  });
  report("with-read", [&] {
    descend();
    static_cast<void>(sum(w * w).item());
  });

  auto K = X.slice({0, centres}).eval();
  report("kmeans", [&] {
    const auto label = argmin(sum(K * K, sw::per_row).t() - 2 * matmul(X, K.t()), sw::per_row);
    K = (sum_by_group(X, label, centres) /
         maximum(sum_by_group(rt.full<double>(rows, 1, 1), label, centres), 1))
            .eval();
  });

  auto U = X;
  report("stencil", [&] {
    const sw::Range inner_rows{1, rows - 1};
    const sw::Range inner_cols{1, cols - 1};
    U.set(inner_rows, inner_cols,
          0.25 * (U.slice({0, rows - 2}, inner_cols) + U.slice({2, rows}, inner_cols) +
                  U.slice(inner_rows, {0, cols - 2}) + U.slice(inner_rows, {2, cols})));
    U.eval();
  });

  if (rt.rank() != 0) return;
  save_json({{"devices", rt.device_names()}, {"blocks", rows / block_rows}, {"steps", steps}},
            settings.json_path);
}

}  // namespace bench
