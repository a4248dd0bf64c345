// PageRank by power iteration. Each cell (i, j) of a Matrix Market file that is not 0 is a link
// from node i to node j. Nodes are numbered from 1, as they are in the file.
#include <cstdio>
#include <exception>
#include <spillway/spillway.hpp>
#include <stdexcept>

namespace {

namespace sw = spillway;
using Matrix = sw::Matrix<double>;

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

void print_best(sw::Runtime& rt, Matrix score) {
  for (sw::Index place = 0; place < 10 && place < score.rows(); ++place) {
    const sw::Index node = argmax(score).item();
    const double value = score.at(node, 0);  // Every rank reads, and one prints.
    if (rt.rank() == 0) std::printf("node %lld: %.9f\n", static_cast<long long>(node) + 1, value);
    score.set({node, node + 1}, sw::all, rt.zeros<double>(1, 1));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: pagerank GRAPH.mtx\n", stderr);
    return 2;
  }
  try {
    sw::Runtime rt;
    const Matrix links = (rt.read<double>(argv[1]) != 0).eval();
    if (links.rows() != links.cols() || links.rows() == 0) {
      throw std::runtime_error{"the matrix must be square, and not empty"};
    }
    print_best(rt, pagerank(rt, links));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pagerank: %s\n", error.what());
    return 1;
  }
}
