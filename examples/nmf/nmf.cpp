// Non-negative factors W and H with A close to W H', by multiplicative updates. A stays sparse and
// W H' is never formed, so time and memory follow A's entries and the factors, not A's shape.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <spillway/spillway.hpp>
#include <string>

#include "common/program.hpp"

namespace {

namespace sw = spillway;
using example::require;
using sw::Index;
using Matrix = sw::Matrix<double>;

constexpr const char* usage = R"(usage: nmf FILE K [STEPS]
Approximates a matrix with no negative cell by a sum of K non-negative parts, each of rank 1.
There are 200 steps by default.
)";

// A better W for this H. With A transposed, it gives a better H for a W.
Matrix improved(const Matrix& A, const Matrix& W, const Matrix& H) {
  constexpr double tiny = std::numeric_limits<double>::min();  // For rows of A that are all 0.
  return (W * matmul(A, H) / maximum(matmul(W, matmul(H.t(), H)), tiny)).eval();
}

// |A - W H'|^2 / |A|^2, with the square multiplied out. A sparse matrix times a pending product
// computes that product only at its own entries.
double squared_error(const Matrix& A, const Matrix& W, const Matrix& H) {
  const Matrix shared = sum(A * matmul(W, H.t()));
  const Matrix own = sum(matmul(W.t(), W) * matmul(H.t(), H));
  return (1 + (own - 2 * shared) / sum(A * A)).item();
}

void run(const example::Arguments& arguments) {
  if (arguments.size() < 2 || arguments.size() > 3) throw example::UsageError{"wrong arguments"};
  const Index k = example::parse_number("K", arguments[1], 1);
  const Index steps = arguments.size() == 3 ? example::parse_number("STEPS", arguments[2], 1) : 200;

  sw::Runtime rt;
  const Matrix A = example::read_finite(rt, arguments[0]).to_sparse();
  require(min(A).item() >= 0, "the matrix has a negative cell");
  require(A.nnz() > 0, "every cell is 0");
  require(k <= std::min(A.rows(), A.cols()), "K may not exceed the matrix's shorter side");

  Matrix W = rt.random_uniform<double>(A.rows(), k, /*seed=*/1);
  Matrix H = rt.random_uniform<double>(A.cols(), k, /*seed=*/2);
  double error = squared_error(A, W, H);
  for (Index step = 1; step <= steps; ++step) {
    W = improved(A, W, H);
    H = improved(A.t(), H, W);
    if (step % 20 != 0 && step != steps) continue;
    const double before = error;
    error = squared_error(A, W, H);
    require(error <= before + 1e-9, "check failed: these updates never raise the error");
  }
  require(min(W).item() >= 0 && min(H).item() >= 0, "check failed: a factor has a negative cell");

  // Every rank reads, and one prints.
  const auto norms = (norm(W, sw::per_col) * norm(H, sw::per_col)).to_vector();
  const auto rows = argmax(W, sw::per_col).to_vector();
  const auto cols = argmax(H, sw::per_col).to_vector();
  if (rt.rank() != 0) return;
  std::printf("relative error: %.4f\n", std::sqrt(std::max(error, 0.0)));
  for (Index i = 0; i < k; ++i) {
    std::printf("part of norm %.4g, highest in row %s, column %s\n", norms[i],
                std::to_string(rows[i] + 1).c_str(), std::to_string(cols[i] + 1).c_str());
  }
}

}  // namespace

int main(int argc, char** argv) {
  return example::run_program("nmf", usage, {argv + 1, argv + argc}, run);
}
