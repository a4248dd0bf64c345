// Logistic regression with a ridge penalty, by accelerated gradient descent. The label is the last
// column: -1 and +1, or 0 and 1. The same lines serve a dense CSV file and a sparse libsvm one.
#include <cmath>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <spillway/spillway.hpp>
#include <stdexcept>

namespace {

namespace sw = spillway;
using Matrix = sw::Matrix<double>;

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

void run(const std::filesystem::path& path) {
  sw::Runtime rt;
  sw::ReadOptions options;
  if (!path.has_extension()) options.format = sw::Format::libsvm;  // As its data sets are named.
  const Matrix table = rt.read<double>(path, options);
  if (table.rows() == 0 || table.cols() < 2) {
    throw std::runtime_error{"the file must have rows, with features and a label"};
  }
  const sw::Index features = table.cols() - 1;
  const Matrix X = table.slice(sw::all, {0, features}).eval();
  const Matrix label = table.slice(sw::all, {features, features + 1}).to_dense();
  if (min(abs(label) == 1).item() == 0 && min((label == 0) + (label == 1)).item() == 0) {
    throw std::runtime_error{"the labels must be -1 and +1, or 0 and 1"};
  }
  if (!std::isfinite(sum(X).item())) throw std::runtime_error{"a feature is missing or infinite"};

  const Matrix y = (label > 0).eval();
  const Matrix z = fit(rt, X, y).eval();
  const double loss = mean(maximum(z, 0) - y * z + log(1 + exp(-abs(z)))).item();
  const double accuracy = mean((z > 0) == y).item();
  if (rt.rank() == 0) std::printf("training loss: %.3f, accuracy: %.3f\n", loss, accuracy);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: logistic FILE\nFILE is CSV or libsvm; with no extension, libsvm.\n", stderr);
    return 2;
  }
  try {
    run(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "logistic: %s\n", error.what());
    return 1;
  }
}
