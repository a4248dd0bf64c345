#include "reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <stdexcept>

#include "threads.hpp"

namespace bench {

double relative_error(std::span<const double> got, std::span<const double> expected,
                      double typical) {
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

Vector sum_over_panels(sw::Runtime& rt, Shape shape, Index size,
                       const std::function<AddRows(sw::Range, sw::Range)>& load) {
  constexpr Index cells_per_rank = Index{1} << 24U;
  constexpr int most_threads = 16;
  const Index height = std::max<Index>(1, cells_per_rank / shape.cols) * rt.ranks();
  const int threads = std::min(usable_threads(), most_threads);
  std::vector<Vector> partials(threads);
  for (Index first = 0; first < shape.rows; first += height) {
    const sw::Range panel{first, std::min(shape.rows, first + height)};
    const sw::Range own = share_of(panel, rt.rank(), rt.ranks());
    const AddRows add = load(panel, own);
    for_each_share(own, threads, [&](int thread, sw::Range rows) {
      partials[thread].resize(size);
      add(rows, partials[thread]);
    });
  }
  Vector total(size);
  for (const Vector& partial : partials) add_scaled<double>(total, 1, partial);
  return sum_over_ranks(rt, total);
}

}  // namespace bench
