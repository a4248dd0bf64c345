// Least squares by conjugate gradients, on a matrix that may be larger than the devices' memory.
// Nothing here mentions memory: each pass brings in only the blocks that did not fit.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <spillway/spillway.hpp>
#include <utility>
#include <vector>

namespace {

namespace sw = spillway;
using Matrix = sw::Matrix<double>;
using Clock = std::chrono::steady_clock;

constexpr sw::Index cols = 256;
constexpr double rows_per_gib = double{1U << 30U} / (cols * sizeof(double));
constexpr double tolerance = 1e-9;

// Every rank makes the same reads, so the arguments are computed on all of them. The first prints.
template <class... Values>
void say(const sw::Runtime& rt, fmt::format_string<Values...> format, Values&&... values) {
  if (rt.rank() == 0) fmt::print(format, std::forward<Values>(values)...);
}

// Solves X' X w = X' y, and reports on each step.
Matrix least_squares(sw::Runtime& rt, const Matrix& X, const Matrix& y) {
  Matrix w = rt.zeros<double>(X.cols(), 1);
  Matrix residual = matmul(X.t(), y);
  Matrix direction = residual;
  double norm = sum(residual * residual).item();
  const double goal = 1e-24 * norm;
  std::vector<double> times;
  do {
    rt.reset_stats();
    const auto start = Clock::now();

    const Matrix q = matmul(X.t(), matmul(X, direction));  // one pass over X
    const Matrix alpha = norm / sum(direction * q);
    w += alpha * direction;
    residual -= alpha * q;
    const double next = sum(residual * residual).item();
    direction = residual + (next / norm) * direction;
    norm = next;

    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    const double moved_gb = static_cast<double>(rt.stats().bytes_to_device) / 1e9;
    const double back_gb = static_cast<double>(rt.stats().bytes_to_host) / 1e9;
    times.push_back(seconds);
    say(rt, "step {:>2}: {:9.2f} ms, {:7.3f} GB to the device ({:.1f} GB/s), {:.3f} GB back\n",
        times.size(), 1e3 * seconds, moved_gb, moved_gb / seconds, back_gb);
    std::fflush(stdout);
  } while (norm > goal && times.size() < 100);

  std::ranges::sort(times);
  const double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  say(rt, "median time per pass: {:.2f} ms\n", 1e3 * median);
  return w;
}

bool recovers_coefficients(double size_gib) {
  sw::Runtime rt;
  const auto rows = static_cast<sw::Index>(size_gib * rows_per_gib);
  say(rt, "devices: {}\n", fmt::join(rt.device_names(), ", "));
  say(rt, "X: {} x {}, {:g} GiB\n", rows, cols, size_gib);

  // Without `eval`, each pass could draw the cells again rather than keep them.
  const Matrix X = rt.random_normal<double>(rows, cols, 1).eval();
  const Matrix planted = rt.random_normal<double>(cols, 1, 2);
  const Matrix w = least_squares(rt, X, matmul(X, planted));

  const double error = max(abs(w - planted)).item();
  say(rt, "largest coefficient error: {:.2e}\n", error);
  return error <= tolerance;
}

}  // namespace

int main(int argc, char** argv) {
  char* rest = nullptr;
  const double size_gib = argc > 1 ? std::strtod(argv[1], &rest) : 0.25;
  const bool in_range = size_gib >= 0.002 && size_gib <= 1e6;
  if (argc > 2 || !in_range || (rest != nullptr && *rest != '\0')) {
    std::fputs("usage: conjugate_gradients [GIB]\n", stderr);
    std::fputs("GIB is the matrix's size, from 0.002 to 1e6; 0.25 by default.\n", stderr);
    return 2;
  }
  try {
    if (recovers_coefficients(size_gib)) return 0;
    std::fputs("conjugate_gradients: the coefficients were not recovered\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "conjugate_gradients: %s\n", error.what());
  }
  return 1;
}
