#include "tests/faults/workload.hpp"

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <numeric>
#include <spillway/spillway.hpp>
#include <stdexcept>

namespace spillway::test {
namespace {

using Cells = std::vector<double>;
using Dense = Matrix<double>;

constexpr Index cols = 16;
constexpr Index blocks_per_rank = 8;
constexpr Index iterations = 4;

/// The cells are small whole numbers, so only a solve rounds.
void expect(const Cells& got, const Cells& wanted, double tolerance = 0) {
  if (got.size() != wanted.size()) throw std::logic_error("the size is wrong");
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::abs(got[i] - wanted[i]) <= tolerance) continue;
    throw std::logic_error(fmt::format("cell {} is {}, not {}", i, got[i], wanted[i]));
  }
}

class Run {
 public:
  Run(Runtime& runtime, Index rows, int salt)
      : runtime_(&runtime), rows_(rows), salt_(salt), cells_(rows * cols) {
    for (Index i = 0; i < rows * cols; ++i) cells_[i] = static_cast<double>((i + salt) % 251);
  }

  void upload() {
    x_ = runtime_->from_host<double>(rows_, cols, cells_);
    y_ = (x_ * 2.0 + 1.0).eval();
  }

  void reduce() const {
    double total = 0;
    for (const double x : cells_) total += x * (2 * x + 1);
    expect(sum(x_ * y_).to_vector(), {total});
  }

  void multiply() const {
    Cells wanted(cols * cols);
    for (Index row = 0; row < rows_; ++row) {
      const double* x = &cells_[row * cols];
      for (Index i = 0; i < cols; ++i) {
        for (Index j = 0; j < cols; ++j) wanted[i * cols + j] += x[i] * (2 * x[j] + 1);
      }
    }
    expect(matmul(x_.t(), y_).to_vector(), wanted);
  }

  void solve_system() const {
    // The diagonal dominates, and the right side is a multiple of the rows' sums.
    const Dense a = x_.slice({0, cols}) + runtime_->identity<double>(cols) * 8192.0;
    const double answer = 2 + salt_ % 97;
    expect(solve(a, sum(a, per_row) * answer).to_vector(), Cells(cols, answer), 1e-9);
  }

  void loop() const {
    // Each iteration reads parts of two blocks, which on ranks need not be its own.
    const auto rows_of = [&](Index i) {
      const Index middle = (2 * i + 1) * rows_ / (2 * iterations);
      return Range{middle - 4, middle + 4};
    };
    const Cells got = runtime_->parfor_map(
        0, iterations, [&](Index i) { return sum(x_.slice(rows_of(i))).item(); });
    Cells wanted(iterations);
    for (Index i = 0; i < iterations; ++i) {
      wanted[i] = std::reduce(&cells_[rows_of(i).begin * cols], &cells_[rows_of(i).end * cols]);
    }
    expect(got, wanted);
  }

  void multiply_sparse() const {
    constexpr Index n = 24;
    std::vector<Index> offsets{0};
    std::vector<Index> columns;
    Cells values;
    Cells wanted(n);
    for (Index row = 0; row < n; ++row) {
      for (const Index col : {(row + 7) % n, row}) {
        columns.push_back(col);
        values.push_back(cells_[values.size()] + 1);
        wanted[row] += values.back() * cells_[col * cols];
      }
      offsets.push_back(std::ssize(columns));
    }
    const Matrix<double> sparse = runtime_->from_csr<double>(n, n, offsets, columns, values);
    expect(matmul(sparse, x_.slice({0, n}, {0, 1})).to_vector(), wanted);
  }

  void push_out() const { offload(y_); }

  void read_input() const { expect(x_.to_vector(), cells_); }

  void read_result() const {
    Cells wanted = cells_;
    for (double& x : wanted) x = 2 * x + 1;
    expect(y_.to_vector(), wanted);
  }

 private:
  Runtime* runtime_;
  Index rows_;
  int salt_;
  Cells cells_;
  Dense x_, y_;
};

template <class... Kinds>
bool is_one_of(const std::exception& error) {
  return ((dynamic_cast<const Kinds*>(&error) != nullptr) || ...);
}

}  // namespace

Options Workload::options(const std::string& devices,
                          const std::filesystem::path& spill_dir) const {
  const auto blocks = [&](std::uint64_t count) { return Bytes(count * block_size.count); };
  return {.devices = devices,
          .split = 2,
          .device_memory = blocks(5),
          .host_memory = blocks(2),
          .lend_memory = blocks(1),
          .disk_space = blocks(256),
          .spill_dir = spill_dir,
          .block_size = block_size,
          .stats = false,
          .fusion = true};
}

Outcome Workload::run(Runtime& runtime, int salt) const {
  const auto block_rows = static_cast<Index>(block_size.count / (cols * sizeof(double)));
  Run steps(runtime, runtime.ranks() * blocks_per_rank * block_rows, salt);
  Outcome outcome;
  const auto attempt = [&](const char* name, auto step) {
    try {
      std::invoke(step, steps);
      return true;
    } catch (const std::exception& error) {
      const bool fair = is_one_of<OutOfMemory, DeviceError, FileError, RemoteError>(error);
      (fair ? outcome.errors : outcome.mistakes)
          .push_back(fmt::format("{}: {}", name, error.what()));
      return false;
    }
  };
  if (!attempt("upload", &Run::upload)) return outcome;
  attempt("reduction", &Run::reduce);
  attempt("product", &Run::multiply);
  attempt("solve", &Run::solve_system);
  attempt("parfor", &Run::loop);
  attempt("sparse product", &Run::multiply_sparse);
  attempt("offload", &Run::push_out);
  attempt("reading the input", &Run::read_input);
  attempt("reading the result", &Run::read_result);
  return outcome;
}

}  // namespace spillway::test
