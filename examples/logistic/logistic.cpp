// Logistic regression with a ridge penalty, by accelerated gradient descent. The same lines serve a
// dense CSV file and a sparse libsvm one.
#include <cmath>
#include <cstdio>
#include <spillway/spillway.hpp>

#include "common/program.hpp"

namespace {

namespace sw = spillway;
using example::require;
using Matrix = sw::Matrix<double>;

constexpr const char* usage = R"(usage: logistic FILE
The label is the last column: -1 and +1, or 0 and 1.
)";

constexpr double penalty = 1e-3;
constexpr int steps = 1000;

// Minimises the mean loss plus penalty / 2 times the squares of the weights and the bias, and
// returns each row's log-odds. Columns are scaled to a mean square of 1 and not centred, which
// would fill in the zeros.
Matrix fit(sw::Runtime& rt, const Matrix& X, const Matrix& y) {
  const Matrix mean_square = sum(X * X, sw::per_col).to_dense().t() / X.rows();
  const Matrix scale = where(mean_square > 0, 1 / sqrt(mean_square), 0).eval();
  // The loss curves by at most a quarter of the columns' mean squares together.
  const double rate = 1 / (static_cast<double>(X.cols() + 1) / 4 + penalty);
  const double momentum = (1 - std::sqrt(rate * penalty)) / (1 + std::sqrt(rate * penalty));
  const auto log_odds = [&](const Matrix& w) {
    return matmul(X, scale * w.slice({0, X.cols()})) + w.slice({X.cols(), X.cols() + 1});
  };

  Matrix w = rt.zeros<double>(X.cols() + 1, 1);  // The last is the bias.
  Matrix ahead = w;
  for (int step = 0; step < steps; ++step) {
    const Matrix miss = sigmoid(log_odds(ahead)) - y;
    const Matrix gradient = sw::vstack({scale * matmul(X.t(), miss), sum(miss)}) / X.rows();
    const Matrix next = ahead - rate * (gradient + penalty * ahead);
    ahead = next + momentum * (next - w);
    w = next;
    eval(w, ahead);
  }
  return log_odds(w);
}

void run(const example::Arguments& arguments) {
  if (arguments.size() != 1) throw example::UsageError{"wrong arguments"};
  sw::Runtime rt;
  const Matrix table = example::read_finite(rt, arguments[0]);
  require(table.cols() >= 2, "the file must have features and a label");
  const sw::Index features = table.cols() - 1;
  const Matrix X = table.slice(sw::all, {0, features}).eval();
  const Matrix label = table.slice(sw::all, {features, features + 1}).to_dense();
  require(min(abs(label) == 1).item() != 0 || min(logical_or(label == 0, label == 1)).item() != 0,
          "the labels must be -1 and +1, or 0 and 1");

  const Matrix y = (label > 0).eval();
  const Matrix z = fit(rt, X, y).eval();
  const double loss = mean(maximum(z, 0) - y * z + log(1 + exp(-abs(z)))).item();
  const double accuracy = mean((z > 0) == y).item();
  if (rt.rank() == 0) std::printf("training loss: %.3f, accuracy: %.3f\n", loss, accuracy);
}

}  // namespace

int main(int argc, char** argv) {
  return example::run_program("logistic", usage, {argv + 1, argv + argc}, run);
}
