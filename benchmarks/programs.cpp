#include "programs.hpp"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

#include "clock.hpp"
#include "json_file.hpp"
#include "measure.hpp"
#include "reference.hpp"
#include "workloads/kmeans.hpp"

namespace bench {
namespace {

// Evenly spread over [-0.5, 0.5), by whole-number arithmetic that any library can repeat exactly.
template <sw::Real T>
sw::Matrix<T> scrambled(sw::Runtime& rt, Shape shape) {
  constexpr Index prime = 2'147'483'647;
  auto state =
      mod(rt.arange<Index>(shape.rows) * shape.cols + rt.arange<Index>(shape.cols).t(), prime);
  for (int round = 0; round < 3; ++round) state = mod((state + 1'234'567'891) * state, prime);
  return (state.cast<double>() / prime - 0.5).cast<T>();
}

// Least squares, with columns whose scales fall from 1 to 0.1 so that it takes many steps.
Json conjugate_gradients(sw::Runtime& rt, Shape shape) {
  constexpr int most_steps = 1000;
  const auto position = rt.arange<double>(shape.cols) / shape.cols;
  const auto X = (scrambled<double>(rt, shape) * (1 - 0.9 * position.t())).eval();
  const auto y = matmul(X, 1 + position).eval();
  rt.wait();

  Vector found;
  int steps = 0;
  const double seconds = seconds_of([&] {
    auto w = rt.zeros<double>(shape.cols, 1);
    auto residual = matmul(X.t(), y);
    auto direction = residual;
    double norm = sum(residual * residual).item();
    for (const double goal = 1e-20 * norm; norm > goal && steps < most_steps; ++steps) {
      const auto q = matmul(X.t(), matmul(X, direction));
      const auto alpha = norm / sum(direction * q);
      w += alpha * direction;
      residual -= alpha * q;
      const double next = sum(residual * residual).item();
      direction = residual + (next / norm) * direction;
      norm = next;
    }
    found = w.to_vector();
  });

  Vector planted(shape.cols);
  for (Index j = 0; j < shape.cols; ++j) {
    planted[j] = 1 + static_cast<double>(j) / static_cast<double>(shape.cols);
  }
  const double error = relative_error(found, planted, 1);
  if (std::isnan(error) || error > 1e-6) {
    throw std::runtime_error{fmt::format("cg: the planted weights are missed by {:.3g}", error)};
  }
  return {{"solve_seconds", seconds},
          {"steps", steps},
          {"answer", std::sqrt(dot<double>(found, found))}};
}

// The answer is how much of a point's squared length its centre explains, on average.
Json full_kmeans(sw::Runtime& rt, Shape shape) {
  constexpr int most_steps = 30;
  if (shape.rows < centre_count) throw std::runtime_error{"kmeans: fewer points than centres"};
  const auto X = scrambled<float>(rt, shape).eval();
  rt.wait();

  double explained = 0;
  int steps = 0;
  const double seconds = seconds_of([&] {
    Clusters<float> clusters{X.slice({0, centre_count}), {}};
    for (bool moved = true; moved && steps < most_steps; ++steps) {
      const auto before = clusters.centres;
      clusters = lloyd_step(rt, X, before);
      moved = max(abs(clusters.centres - before)).item() > 1e-6;
    }
    const double total = sum(clusters.counts * clusters.centres * clusters.centres).item();
    explained = total / static_cast<double>(shape.rows);
  });
  return {{"solve_seconds", seconds}, {"steps", steps}, {"answer", explained}};
}

}  // namespace

std::vector<std::string> program_names() { return {"cg", "kmeans"}; }

void run_program(const Settings& settings) {
  const bool is_cg = settings.program == "cg";
  const Shape shape = make_case(find_workload(is_cg ? "ridge" : "kmeans"), settings, 1).shape;
  sw::Runtime rt{settings.runtime};
  Json report{{"devices", rt.device_names()}, {"rows", shape.rows}, {"cols", shape.cols}};
  report.update(is_cg ? conjugate_gradients(rt, shape) : full_kmeans(rt, shape));
  if (rt.rank() != 0) return;
  fmt::print("{}: {}\n", settings.program, report.dump());
  save_json(report, settings.json_path);
}

}  // namespace bench
