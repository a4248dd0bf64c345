#include "workloads/planning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>

#include "clock.hpp"
#include "reference.hpp"

namespace bench {
namespace {

template <sw::Real T>
class Sweep {
 public:
  Sweep(sw::Runtime& rt, Shape block, Index blocks)
      : blocks_(blocks), input_(rt.random_uniform<T>(blocks * block.rows, block.cols, 1).eval()) {}

  // Not by the wall clock: a thread that gets far ahead of the devices is made to wait.
  sw::Matrix<T> start(sw::Runtime& rt) {
    sw::Matrix<T> result;
    tasks_before_ = rt.stats().tasks;
    seconds_ = thread_seconds_of([&] { result = (2 * input_ + 1).eval(); });
    return result;
  }

  // Of the last start, after which nothing else may have run.
  [[nodiscard]] Stage stage(sw::Runtime& rt) const {
    rt.wait();
    const std::uint64_t tasks = std::max<std::uint64_t>(1, rt.stats().tasks - tasks_before_);
    return {fmt::format("planning {} blocks, {} tasks", blocks_, tasks), seconds_, Unit::tasks,
            static_cast<double>(tasks)};
  }

  [[nodiscard]] const sw::Matrix<T>& input() const { return input_; }

 private:
  Index blocks_;
  sw::Matrix<T> input_;
  std::uint64_t tasks_before_ = 0;
  double seconds_ = 0;
};

// Reading a million blocks back would take far longer than the sweep.
template <sw::Real T>
double sampled_error(const sw::Matrix<T>& got, const sw::Matrix<T>& X, Index block_rows) {
  constexpr Index samples = 64;
  const Index height = std::min(X.rows(), 3 * block_rows);
  double worst = 0;
  for (Index sample = 0; sample <= samples; ++sample) {
    const Index first = (X.rows() - height) * sample / samples;
    Vector expected = to_host(X.slice({first, first + height}));
    for (double& cell : expected) cell = 2 * cell + 1;
    worst = worse(worst, relative_error(to_host(got.slice({first, first + height})), expected, 1));
  }
  return worst;
}

}  // namespace

template <sw::Real T>
Problem<T> planning(sw::Runtime& rt, Shape shape) {
  const auto sweeps = std::make_shared<std::vector<Sweep<T>>>();
  for (const Index divisor : {1, 10, 100, 1000}) {
    if (shape.count >= divisor) sweeps->emplace_back(rt, shape, shape.count / divisor);
  }
  const auto whole = std::make_shared<Stage>();
  const auto start = [=, &rt] {
    Results<T> results{sweeps->front().start(rt)};
    *whole = sweeps->front().stage(rt);
    return results;
  };
  const auto error = [=](const Results<T>& got) {
    return sampled_error(got[0], sweeps->front().input(), shape.rows);
  };
  const auto stages = [=, &rt] {
    std::vector<Stage> all{*whole};
    for (Sweep<T>& sweep : std::span{*sweeps}.subspan(1)) {
      rt.wait();
      const sw::Matrix<T> kept = sweep.start(rt);
      all.push_back(sweep.stage(rt));
    }
    return all;
  };
  return {.start = start, .error = error, .stages = stages};
}

template Problem<float> planning<float>(sw::Runtime&, Shape);
template Problem<double> planning<double>(sw::Runtime&, Shape);

}  // namespace bench
