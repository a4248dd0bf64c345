// PageRank by power iteration, on a sparse matrix of links.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <spillway/spillway.hpp>
#include <string>

#include "common/program.hpp"

namespace {

namespace sw = spillway;
using Matrix = sw::Matrix<double>;

constexpr const char* usage = R"(usage: pagerank GRAPH.mtx
Each cell (i, j) that is not 0 is a link from node i to node j. Prints the ten best nodes, which
are numbered from 1 as they are in the file.
)";

constexpr double damping = 0.85;

Matrix pagerank(sw::Runtime& rt, const Matrix& links) {
  const auto nodes = static_cast<double>(links.rows());
  const Matrix out_degree = sum(links, sw::per_row).eval();
  Matrix score = rt.full<double>(links.rows(), 1, 1 / nodes);
  // Each step shrinks the error by the damping at least, so 200 reach the limit of a double.
  for (int step = 0; step < 200; ++step) {
    // A node with no links out passes its score to all nodes alike.
    const Matrix dangling = sum(score * (out_degree == 0));
    const Matrix passed = matmul(links.t(), score / maximum(out_degree, 1));
    const Matrix next = (damping * (passed + dangling / nodes) + (1 - damping) / nodes).eval();
    const double change = sum(abs(next - score)).item();
    score = next;
    if (change < 1e-13) break;
  }
  return score;
}

void run(const example::Arguments& arguments) {
  if (arguments.size() != 1) throw example::UsageError{"wrong arguments"};
  sw::Runtime rt;
  const Matrix links = (example::read_finite(rt, arguments[0]) != 0).eval();
  example::require(links.rows() == links.cols(), "the matrix must be square");
  const Matrix score = pagerank(rt, links);
  example::require(std::abs(sum(score).item() - 1) < 1e-9,
                   "check failed: the scores' sum is not 1");

  const auto best = argsort(-score).slice({0, std::min<sw::Index>(score.rows(), 10)});
  const auto nodes = best.to_vector();  // Every rank reads, and one prints.
  const auto scores = take_rows(score, best).to_vector();
  if (rt.rank() != 0) return;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    std::printf("node %s: %.9f\n", std::to_string(nodes[i] + 1).c_str(), scores[i]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return example::run_program("pagerank", usage, {argv + 1, argv + argc}, run);
}
