// peers/graphs.py draws the same distributions.
#include "workloads/graphs.hpp"

#include <algorithm>
#include <cmath>

#include "reference.hpp"

namespace bench {
namespace {

using Indices = sw::Matrix<Index>;

constexpr double damping = 0.85;

Indices below(Index limit, const sw::Matrix<double>& fractions) {
  return (fractions * limit).cast<Index>();
}

// The check starts from the links, not from G, so it covers `from_coo` too. Rows are folded into a
// bounded number of sums, which are all positive and so can each be compared by itself.
template <sw::Real T>
Problem<T> step_on(sw::Runtime& rt, Shape shape, const Indices& row, const Indices& col,
                   Index longest_row) {
  const Index nodes = shape.rows;
  const T weight = T{1} / static_cast<T>(shape.cols);
  const double jump = (1 - damping) / static_cast<double>(nodes);
  const auto G = sw::from_coo(nodes, nodes, row, col, rt.full<T>(row.rows(), 1, weight)).eval();
  const auto r = (rt.random_uniform<T>(nodes, 1, 2) * 2 / nodes).eval();
  const auto start = [=] { return Results<T>{(damping * matmul(G, r) + jump).eval()}; };
  const auto error = [=, &rt](const Results<T>& got) {
    const Index folds = std::min<Index>(nodes, 65521);
    const Vector ranks = to_host(r);
    const auto add = [&](Vector& sums, Index /*link*/, std::span<const Index> i,
                         std::span<const Index> j) {
      sums[i[0] % folds] += damping * weight * ranks.at(j[0]);
    };
    Vector expected = sum_over_rows(rt, folds, add, row, col);
    const Vector cells = to_host(got[0]);
    Vector folded(folds);
    for (Index i = 0; i < nodes; ++i) {
      expected[i % folds] += jump;
      folded[i % folds] += cells.at(i);
    }
    double worst = 0;
    for (Index i = 0; i < folds; ++i) worst = worse(worst, std::abs(folded[i] / expected[i] - 1));
    return worst;
  };
  return {start, error, longest_row + row.rows() / 65521};
}

}  // namespace

template <sw::Real T>
Problem<T> pagerank(sw::Runtime& rt, Shape shape) {
  const Index links = shape.rows * shape.cols;
  return step_on<T>(rt, shape, floor_div(rt.arange<Index>(links), shape.cols),
                    below(shape.rows, rt.random_uniform<double>(links, 1, 1)), shape.cols);
}

template <sw::Real T>
Problem<T> pagerank_skewed(sw::Runtime& rt, Shape shape) {
  constexpr Index scatter = 2'654'435'761;  // A prime above any number of nodes, so it permutes.
  const Index nodes = shape.rows;
  const Index links = nodes * shape.cols;
  const Indices link = rt.arange<Index>(links);
  const auto u = rt.random_uniform<double>(links, 1, 3);
  const Indices row = mod(below(nodes, u * u * u) * scatter, nodes);
  const Indices col = below(nodes, rt.random_uniform<double>(links, 1, 1));
  return step_on<T>(rt, shape, where(link < nodes, 0, row), where(link < nodes, link, col), nodes);
}

template Problem<float> pagerank<float>(sw::Runtime&, Shape);
template Problem<double> pagerank<double>(sw::Runtime&, Shape);
template Problem<float> pagerank_skewed<float>(sw::Runtime&, Shape);
template Problem<double> pagerank_skewed<double>(sw::Runtime&, Shape);

}  // namespace bench
