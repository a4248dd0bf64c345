#include "measure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <exception>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <type_traits>

#include "clock.hpp"
#include "ranks.hpp"
#include "reference.hpp"

namespace bench {
namespace {

Index scaled(Index extent, double factor) {
  return std::max<Index>(1, std::llround(static_cast<double>(extent) * factor));
}

// The budget follows the data's size, and the blocks follow the budget, so that a small case
// evicts the same share of its blocks as the standard one.
sw::Options runtime_options(const Case& subject, const Settings& settings) {
  constexpr std::uint64_t blocks_per_budget = 64;
  constexpr std::uint64_t least_budget_bytes = std::uint64_t{64} << 10U;
  constexpr std::uint64_t largest_block_bytes = std::uint64_t{128} << 20U;
  constexpr std::uint64_t least_block_bytes = 64;

  const Workload& workload = *subject.workload;
  sw::Options options = settings.runtime;
  if (workload.shape_is_block) {
    const std::uint64_t bytes = subject.shape.rows * subject.shape.cols * subject.cell_bytes();
    options.block_size = sw::Bytes{std::max(bytes, least_block_bytes)};
  }
  if (workload.budget_bytes == 0) return options;
  if (!options.device_memory) {
    const double factor = settings.scale * (subject.type == "float" ? 0.5 : 1);
    const std::uint64_t bytes = scaled(static_cast<Index>(workload.budget_bytes), factor);
    options.device_memory = sw::Bytes{std::max(bytes, least_budget_bytes)};
  }
  if (!options.block_size) {
    const std::uint64_t bytes = std::bit_floor(options.device_memory->count / blocks_per_budget);
    options.block_size = sw::Bytes{std::min(bytes, largest_block_bytes)};
  }
  return options;
}

// In the options that can differ between the cases of one process.
bool same_runtime(const sw::Options& a, const sw::Options& b) {
  const auto key = [](const sw::Options& options) {
    constexpr sw::Bytes unset{0};
    return std::tuple{options.devices, options.split, options.standalone,
                      options.device_memory.value_or(unset).count,
                      options.block_size.value_or(unset).count};
  };
  return key(a) == key(b);
}

// Fewer rows would not exercise a budget, and would change what the other kinds of workload do.
Index rows_to_check(const Case& subject, const Settings& settings) {
  const Workload& workload = *subject.workload;
  if (!settings.check_bytes || workload.scaling != Scaling::rows || workload.budget_bytes != 0 ||
      workload.spread != Spread::divided) {
    return subject.shape.rows;
  }
  const std::uint64_t rows = *settings.check_bytes / (subject.shape.cols * subject.cell_bytes());
  return static_cast<Index>(std::clamp<std::uint64_t>(rows, 1, subject.shape.rows));
}

// Rounding errors of random terms grow with the square root of their number.
template <sw::Real T>
double tolerance(Index terms) {
  return 4 * (root(terms) + 16) * std::numeric_limits<T>::epsilon();
}

template <sw::Real T>
void reset(sw::Runtime& rt, const Problem<T>& problem) {
  if (problem.reset) problem.reset();
  rt.wait();
}

Run of_all_ranks(sw::Runtime& rt, double seconds, const sw::Stats& before, const sw::Stats& after) {
  const auto total = [&](std::uint64_t sw::Stats::* count) {
    return sum_over_ranks(rt, {static_cast<double>(after.*count - before.*count)})[0];
  };
  return {.seconds = max_over_ranks(rt, {seconds})[0],
          .bytes_to_device = total(&sw::Stats::bytes_to_device),
          .bytes_to_host = total(&sw::Stats::bytes_to_host),
          .evictions = total(&sw::Stats::evictions),
          .bytes_between_ranks = total(&sw::Stats::bytes_to_other_ranks),
          .bytes_over_nccl = total(&sw::Stats::bytes_over_nccl)};
}

template <sw::Real T>
Run time_once(sw::Runtime& rt, const Problem<T>& problem) {
  reset(rt, problem);
  const sw::Stats before = rt.stats();
  Results<T> results;
  const double seconds = seconds_of([&] {
    results = problem.start();
    rt.wait();
  });
  const sw::Stats after = rt.stats();
  // A value's failure shows only when it is read, and a failed run must not pass for a fast one.
  for (const auto& result : results) std::ignore = result.at(0, 0);

  Run run = of_all_ranks(rt, seconds, before, after);
  if (run.bytes_between_ranks < static_cast<double>(problem.least_bytes_between_ranks)) {
    throw std::runtime_error{fmt::format("the ranks sent {:.0f} bytes, where {} had to move",
                                         run.bytes_between_ranks,
                                         problem.least_bytes_between_ranks)};
  }
  if (problem.stages) run.stages = problem.stages();
  for (Stage& stage : run.stages) stage.seconds = max_over_ranks(rt, {stage.seconds})[0];
  return run;
}

template <sw::Real T>
void check(sw::Runtime& rt, const Problem<T>& problem, Measurement& measurement) {
  reset(rt, problem);
  measurement.error = max_over_ranks(rt, {problem.error(problem.start())})[0];
  measurement.tolerance = problem.tolerance.value_or(tolerance<T>(problem.terms));
  if (std::isnan(measurement.error) || measurement.error > measurement.tolerance) {
    throw std::runtime_error{fmt::format("wrong result: relative error {:.3g}, tolerance {:.3g}",
                                         measurement.error, measurement.tolerance)};
  }
}

// Rows' hashes are added in pieces small enough for sums in `double` to be exact, in any order.
template <sw::Real T>
std::uint64_t digest_of(sw::Runtime& rt, const Results<T>& results) {
  using Bits = std::conditional_t<std::is_same_v<T, float>, std::uint32_t, std::uint64_t>;
  constexpr unsigned pieces = 3;
  constexpr unsigned piece_bits = 20;
  const auto mixed = [](std::uint64_t hash, std::uint64_t word) {
    hash = (hash ^ word) * 0x9E37'79B9'7F4A'7C15U;
    return hash ^ hash >> 32U;
  };
  const auto add = [&](Vector& sums, Index i, std::span<const T> row) {
    std::uint64_t hash = mixed(1, i);
    for (const T cell : row) hash = mixed(hash, std::bit_cast<Bits>(cell));
    for (double& sum : sums) {
      sum += static_cast<double>(hash % (1U << piece_bits));
      hash >>= piece_bits;
    }
  };
  std::uint64_t digest = 0;
  for (const auto& result : results) {
    for (const double sum : sum_over_rows(rt, pieces, add, result))
      digest = mixed(digest, static_cast<std::uint64_t>(sum));
  }
  return digest >> (64 - pieces * piece_bits);
}

template <sw::Real T>
void check_and_time(sw::Runtime& rt, Prepare<T> prepare, const Settings& settings,
                    Measurement& measurement) {
  const Case& subject = measurement.subject;
  const Shape checked{subject.checked_rows, subject.shape.cols, subject.shape.count};
  if (checked != subject.shape) check(rt, prepare(rt, checked), measurement);
  const Problem<T> problem = prepare(rt, subject.shape);
  if (checked == subject.shape) {
    check(rt, problem, measurement);
  } else {
    time_once(rt, problem);  // A first run may compile and allocate, so it is never a timed one.
  }
  if (settings.digests && subject.growth == 1) {
    reset(rt, problem);
    measurement.digest = digest_of(rt, problem.start());
  }

  // A GPU's clocks fall while the host checks. All ranks add the same times, so they stop together.
  double spent = 0;
  while (spent < settings.warm_up_seconds) spent += time_once(rt, problem).seconds;
  measurement.runs.resize(subject.runs);
  for (Run& run : measurement.runs) run = time_once(rt, problem);
}

}  // namespace

double median_of(const Measurement& measurement, double Run::* field) {
  std::vector<double> values(measurement.runs.size());
  std::ranges::transform(measurement.runs, values.begin(), field);
  return median(values);
}

std::optional<double> speed_up(const Measurement& baseline, const Measurement& measurement) {
  if (baseline.runs.empty() || measurement.runs.empty()) return std::nullopt;
  return measurement.subject.growth * median_of(baseline, &Run::seconds) /
         median_of(measurement, &Run::seconds);
}

std::string describe(const Case& subject) {
  const Shape shape = subject.shape;
  const std::string extents = fmt::format("{} x {} {}", shape.rows, shape.cols, subject.type);
  return shape.count == 1 ? extents : fmt::format("{}, {} times", extents, shape.count);
}

Case make_case(const Workload& workload, const Settings& settings, int growth) {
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
  // Every workload's work is proportional to these, which is not so of the columns.
  (workload.scaling == Scaling::count ? shape.count : shape.rows) *= growth;
  Case subject{.workload = &workload,
               .shape = shape,
               .type = settings.type.value_or(std::string{workload.type}),
               .runs = settings.runs.value_or(workload.runs),
               .growth = growth};
  subject.checked_rows = rows_to_check(subject, settings);
  subject.runtime = runtime_options(subject, settings);
  const bool own_budget =
      workload.budget_bytes == 0 || subject.runtime.device_memory->count == workload.budget_bytes;
  subject.standard = shape == workload.shape && subject.type == workload.type && own_budget;
  return subject;
}

Measurement Meter::measure(const Case& subject, const Settings& settings) {
  const Workload& workload = *subject.workload;
  Measurement measurement{.subject = subject};
  try {
    if (!runtime_ || !same_runtime(options_, subject.runtime)) {
      runtime_.reset();
      runtime_.emplace(start_(subject.runtime));
      options_ = subject.runtime;
    }
    subject.type == "float"
        ? check_and_time(*runtime_, workload.prepare_float, settings, measurement)
        : check_and_time(*runtime_, workload.prepare_double, settings, measurement);
    if (settings.keep_runtime) runtime_->release_cached_memory();
  } catch (const std::exception& error) {
    measurement = {.subject = subject, .failure = error.what()};
  }
  if (!settings.keep_runtime || !measurement.failure.empty()) runtime_.reset();
  return measurement;
}

}  // namespace bench
