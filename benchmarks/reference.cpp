#include "reference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>

namespace bench {

double relative_error(const Vector& got, const Vector& expected, double typical) {
  if (got.size() != expected.size()) {
    throw std::length_error{
        fmt::format("the result has {} cells, not {}", got.size(), expected.size())};
  }
  double difference = 0;
  double scale = typical;
  for (std::size_t i = 0; i < got.size(); ++i) {
    difference = worse(difference, std::abs(got[i] - expected[i]));
    scale = std::max(scale, std::abs(expected[i]));
  }
  return difference / scale;
}

Vector random_probe(Index size) {
  std::mt19937_64 generator{static_cast<std::uint64_t>(size)};
  std::normal_distribution<double> normal{0, 1 / root(size)};
  Vector probe(size);
  for (double& cell : probe) cell = normal(generator);
  return probe;
}

void for_each_index(Index count, const std::function<void(Index)>& visit) {
  std::atomic<Index> next = 0;
  std::vector<std::future<void>> workers(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (Index i = next++; i < count; i = next++) visit(i);
    });
  }
  for (auto& worker : workers) worker.get();
}

void for_each_panel(Shape shape, const std::function<void(sw::Range)>& visit) {
  constexpr Index panel_cells = Index{1} << 20U;
  const Index height = std::max<Index>(1, panel_cells / shape.cols);
  for_each_index((shape.rows + height - 1) / height, [&](Index panel) {
    visit({panel * height, std::min(shape.rows, (panel + 1) * height)});
  });
}

Vector sum_over_panels(Shape shape, Index size,
                       const std::function<void(sw::Range, Vector&)>& add) {
  Vector total(size);
  std::mutex mutex;
  for_each_panel(shape, [&](sw::Range rows) {
    Vector partial(size);
    add(rows, partial);
    const std::scoped_lock lock{mutex};
    add_scaled<double>(total, 1, partial);
  });
  return total;
}

}  // namespace bench
