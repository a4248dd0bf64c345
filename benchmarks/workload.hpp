// What a workload is. To add one, write its `Prepare` function and give it a row in
// workloads/table.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <spillway/spillway.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

namespace sw = spillway;
using sw::Index;

/// The extents of a workload's main operand, and the iterations of its loop if it has one.
struct Shape {
  Index rows = 0, cols = 0, count = 1;
  bool operator==(const Shape&) const = default;
};

template <sw::Real T>
using Results = std::vector<sw::Matrix<T>>;

/// What a speed is counted in. `bytes_sent` are those that the ranks count between them.
enum class Unit { bytes, bytes_sent, flops, iterations, tasks };

/// A part of a run, or a figure to read beside it, that is reported by itself.
struct Stage {
  std::string name;
  double seconds = 0;
  Unit unit = Unit::bytes;
  double work = 0;
};

/// A workload with its inputs made. Every rank calls each of its functions.
template <sw::Real T>
struct Problem {
  /// Builds the expression and starts it. This, and the wait for it, is what is timed.
  std::function<Results<T>()> start;
  /// The results' relative error, against a computation that does no arithmetic in Spillway.
  std::function<double(const Results<T>&)> error;
  /// The terms in the longest sum, from which the tolerance follows.
  Index terms = 1;
  /// If set, it is called and waited for before each run, off the clock.
  std::function<void()> reset{};
  /// If set, it is called after each run, off the clock, and gives that run's stages.
  std::function<std::vector<Stage>()> stages{};
  /// A run in which the ranks send less than this has not done the work.
  std::uint64_t least_bytes_between_ranks = 0;
  /// Replaces the tolerance that follows from `terms`, where more than a sum's rounding matters.
  std::optional<double> tolerance{};
};

/// Makes the inputs and starts their evaluation. The problem may refer to the runtime.
template <sw::Real T>
using Prepare = Problem<T> (*)(sw::Runtime&, Shape);

/// What `--scale` multiplies: the rows, the area of the matrices, or the iterations.
enum class Scaling { rows, area, count };

/// What more ranks do with the work. Only work that is `divided` has a speed-up.
enum class Spread { divided, repeated, between_ranks };

/// The ceiling that a workload's speed is a share of.
enum class Bound { none, memory, arithmetic, link, launches };

struct Workload {
  std::string_view name;
  std::string_view summary;
  Shape shape;
  Scaling scaling;
  int runs;
  Unit unit;
  Bound bound;
  /// The units in one run, given the size of a cell in bytes.
  double (*work)(Shape, double);
  Prepare<float> prepare_float;
  Prepare<double> prepare_double;
  /// Each device's budget for `double` cells at a scale of 1; 0 leaves it to the runtime.
  std::uint64_t budget_bytes = 0;
  Spread spread = Spread::divided;
  std::string_view type = "double";
  /// The shape is that of one block, and `count` is the number of blocks.
  bool shape_is_block = false;
  /// It is too slow to be run unless it is named.
  bool on_request = false;
};

[[nodiscard]] std::span<const Workload> all_workloads();

/// @throws std::invalid_argument if there is none of that name.
[[nodiscard]] const Workload& find_workload(std::string_view name);

}  // namespace bench
