#include "measure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "reference.hpp"

namespace bench {
namespace {

Index scaled(Index extent, double factor) {
  return std::max<Index>(1, std::llround(static_cast<double>(extent) * factor));
}

// Rounding errors of random terms grow with the square root of their number.
template <sw::Real T>
double tolerance(Index terms) {
  return 4 * (root(terms) + 16) * std::numeric_limits<T>::epsilon();
}

template <sw::Real T>
double time_once(sw::Runtime& rt, const Problem<T>& problem) {
  const auto start = std::chrono::steady_clock::now();
  const Results<T> results = problem.start();
  rt.wait();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  // A value's failure shows only when it is read, and a failed run must not pass for a fast one.
  for (const auto& result : results) std::ignore = result.at(0, 0);
  return elapsed.count();
}

template <sw::Real T>
Measurement check_and_time(sw::Runtime& rt, Prepare<T> prepare, const Case& subject,
                           double warm_up_seconds) {
  const Problem<T> problem = prepare(rt, subject.shape);
  rt.wait();

  Measurement measurement{.subject = subject,
                          .error = problem.error(problem.start()),
                          .tolerance = tolerance<T>(problem.terms)};
  if (std::isnan(measurement.error) || measurement.error > measurement.tolerance) {
    throw std::runtime_error{fmt::format("wrong result: relative error {:.3g}, tolerance {:.3g}",
                                         measurement.error, measurement.tolerance)};
  }

  // A GPU's clocks fall while the host checks.
  double spent = 0;
  while (spent < warm_up_seconds) spent += time_once(rt, problem);
  measurement.seconds.resize(subject.runs);
  for (double& seconds : measurement.seconds) seconds = time_once(rt, problem);
  return measurement;
}

}  // namespace

Case make_case(const Workload& workload, const Settings& settings) {
  Shape shape = workload.shape;
  switch (workload.scaling) {
    case Scaling::rows: shape.rows = scaled(shape.rows, settings.scale); break;
    case Scaling::count: shape.count = scaled(shape.count, settings.scale); break;
    case Scaling::area:
      shape.rows = scaled(shape.rows, std::sqrt(settings.scale));
      shape.cols = scaled(shape.cols, std::sqrt(settings.scale));
      break;
  }
  shape.rows = settings.rows.value_or(shape.rows);
  shape.cols = settings.cols.value_or(shape.cols);
  return {&workload, shape, settings.runs.value_or(workload.runs)};
}

Measurement measure(sw::Runtime& rt, const Case& subject, const Settings& settings) {
  const Workload& workload = *subject.workload;
  try {
    return settings.type == "float"
               ? check_and_time(rt, workload.prepare_float, subject, settings.warm_up_seconds)
               : check_and_time(rt, workload.prepare_double, subject, settings.warm_up_seconds);
  } catch (const std::exception& error) {
    return {.subject = subject, .failure = error.what()};
  }
}

}  // namespace bench
