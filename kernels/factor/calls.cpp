#include "kernels/factor/calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <spillway/errors.hpp>

#include "device/sizes.hpp"
#include "kernels/factor/conditioning.hpp"
#include "kernels/factor/scaling.hpp"
#include "kernels/library.hpp"

namespace spillway::kernels::factor {
namespace {

/// In the order of `Routine`.
constexpr std::array<std::string_view, 6> names{"qr",   "cholesky", "triangular solve",
                                                "eigh", "svd",      "condition"};

std::size_t condition_bytes(Index n) {
  return device::aligned(sizeof(ConditionSums) * Bands(n).count);
}

std::size_t copy_bytes(const Problem& problem) {
  const std::size_t cell = size_of(problem.type);
  switch (problem.routine) {
    case Routine::qr:
    case Routine::svd: return cell * problem.rows * problem.cols;
    case Routine::triangular: return cell * problem.triangle_side() * problem.triangle_side();
    case Routine::cholesky: return problem.tolerance > 0 ? CholeskyRoom(problem).end : 0;
    case Routine::condition: return condition_bytes(problem.rows);
    case Routine::eigh: break;
  }
  return 0;
}

std::string describe_near_singular(int fault) {
  return fmt::format(
      "the matrix is singular to within rounding: its reciprocal condition number is about {:.1e}, "
      "which is below the option `tolerance`",
      -std::bit_cast<float>(fault));
}

std::string describe(const Problem& problem, Verdict verdict) {
  if (verdict.not_finite != 0) return "an operand holds NaN or infinity, or overflows";
  if (verdict.fault < 0) return describe_near_singular(verdict.fault);
  switch (problem.routine) {
    case Routine::qr:
      return fmt::format("the matrix is rank-deficient: {} {} depends on the earlier ones",
                         problem.cols_are_rows ? "row" : "column",
                         problem.independent_cols - verdict.fault);
    case Routine::cholesky:
      return fmt::format("the matrix is not positive definite: it has no pivot in column {}",
                         problem.first_place + verdict.fault - 1);
    case Routine::triangular:
      return fmt::format("the matrix is singular: its diagonal is 0 in column {}",
                         problem.first_place + problem.triangle_side() - verdict.fault);
    default: return "the iteration did not converge";
  }
}

/// One task's kernel, which passes its verdict on and knows what that means.
class Judged final : public device::Kernel {
 public:
  Judged(std::shared_ptr<const Kernel> kernel, const Problem& problem)
      : kernel_(std::move(kernel)), problem_(problem) {}

  [[nodiscard]] std::string_view name() const override { return kernel_->name(); }
  [[nodiscard]] bool gives_verdict() const override { return true; }
  [[nodiscard]] bool takes_whole_operand() const override {
    return problem_.routine != Routine::cholesky && problem_.routine != Routine::triangular;
  }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    std::int64_t* verdict = batch.front().verdict;
    const std::byte* scratch = batch.front().scratch;
    kernel_->launch(stream, std::move(batch));
    stream.copy(verdict, scratch, sizeof(Verdict));
  }

  void check(std::int64_t word) const override {
    if (word == 0) return;
    throw NumericError{fmt::format("{}: {}", problem_.operation,
                                   describe(problem_, std::bit_cast<Verdict>(word)))};
  }

 private:
  std::shared_ptr<const Kernel> kernel_;
  Problem problem_;
};

}  // namespace

void SolveKernel::check(std::int64_t word) const {
  const auto [not_finite, fault] = std::bit_cast<Verdict>(word);
  if (not_finite != 0) throw NumericError{"solve: an operand holds NaN or infinity"};
  if (fault < 0) throw NumericError{"solve: " + describe_near_singular(fault)};
  if (fault == 0) return;
  throw NumericError{
      fmt::format("solve: the matrix is singular: it has no pivot in column {}", fault - 1)};
}

CholeskyRoom::CholeskyRoom(const Problem& problem)
    : parts(condition_bytes(problem.rows)),
      roots(parts + device::aligned(sizeof(double) * problem.rows * Bands(problem.rows).count)),
      w(roots + device::aligned(size_of(problem.type) * problem.rows)),
      y(2 * w - roots),
      end(2 * y - w) {}

SolveScratch::SolveScratch(const SolveProblem& problem)
    : factors(device::alignment_bytes),
      pivots(factors + device::aligned(size_of(problem.type) * problem.n * problem.n)),
      units(pivots + device::aligned(sizeof(std::int64_t) * problem.n)),
      parts(units +
            device::aligned(sizeof(int) * (scalings * (1 + 3 * problem.n) + Index{problem.k}))),
      probe(parts + device::aligned(sizeof(double) * problem.n * Bands(problem.n).count)),
      condition(probe + device::aligned(size_of(problem.type) * problem.n)),
      workspace(condition + condition_bytes(problem.n)) {}

Scratch::Scratch(const Problem& problem)
    : copy(device::alignment_bytes),
      vectors(copy + device::aligned(copy_bytes(problem))),
      inverse(vectors + device::aligned(2 * size_of(problem.type) * problem.shorter_side())),
      workspace(inverse + device::aligned(size_of(problem.type) * problem.independent_cols *
                                          problem.independent_cols)) {}

Calls::Calls(Factory make_kernel) { std::ranges::transform(names, kernels_.begin(), make_kernel); }

device::Call Calls::call(const Problem& problem) const {
  auto kernel = kernels_.at(static_cast<std::size_t>(problem.routine));
  if (!problem.operation.empty()) kernel = std::make_shared<Judged>(std::move(kernel), problem);
  return make_call(std::move(kernel), problem,
                   Scratch(problem).workspace + problem.workspace_bytes);
}

}  // namespace spillway::kernels::factor
