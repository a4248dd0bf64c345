#include "kernels/factor/verdicts.hpp"

#include <fmt/format.h>

#include <bit>
#include <spillway/errors.hpp>
#include <utility>

namespace spillway::kernels::factor {
namespace {

std::string describe(const Problem& problem, Verdict verdict) {
  if (verdict.not_finite != 0) return "an operand holds NaN or infinity, or overflows";
  if (verdict.fault < 0) return describe_near_singular(verdict.fault);
  switch (problem.routine) {
    case Routine::qr:
    case Routine::rank:
      return fmt::format("the matrix is rank-deficient: {} {} depends on the earlier ones",
                         problem.cols_are_rows ? "row" : "column",
                         problem.independent_cols - verdict.fault);
    case Routine::cholesky:
      return fmt::format("the matrix is not positive definite: it has no pivot in column {}",
                         problem.first_place + verdict.fault - 1);
    case Routine::triangular:
      return fmt::format("the matrix is singular: its diagonal is 0 in column {}",
                         problem.first_place + problem.triangle_side() - verdict.fault);
    case Routine::lu:
      return fmt::format("the matrix is singular: it has no pivot in column {}",
                         problem.first_place + problem.cols - verdict.fault);
    default: return "the iteration did not converge";
  }
}

/// One task's kernel, which passes its verdict on and knows what that means.
class Judged final : public device::Kernel {
 public:
  Judged(std::shared_ptr<const Kernel> kernel, std::function<void(std::int64_t)> fail,
         bool takes_whole)
      : kernel_(std::move(kernel)), fail_(std::move(fail)), takes_whole_(takes_whole) {}

  [[nodiscard]] std::string_view name() const override { return kernel_->name(); }
  [[nodiscard]] bool gives_verdict() const override { return true; }
  [[nodiscard]] bool takes_whole_operand() const override { return takes_whole_; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    std::int64_t* verdict = batch.front().verdict;
    const std::byte* scratch = batch.front().scratch;
    kernel_->launch(stream, std::move(batch));
    stream.copy(verdict, scratch, sizeof(Verdict));
  }

  void check(std::int64_t word) const override {
    if (word != 0) fail_(word);
  }

 private:
  std::shared_ptr<const Kernel> kernel_;
  std::function<void(std::int64_t)> fail_;
  bool takes_whole_;
};

}  // namespace

std::string describe_near_singular(int fault) {
  return fmt::format(
      "the matrix is singular to within rounding: its reciprocal condition number is about {:.1e}, "
      "which is below the option `tolerance`",
      -std::bit_cast<float>(fault));
}

void SolveKernel::check(std::int64_t word) const {
  const auto [not_finite, fault] = std::bit_cast<Verdict>(word);
  if (not_finite != 0) throw NumericError{"solve: an operand holds NaN or infinity"};
  if (fault < 0) throw NumericError{"solve: " + describe_near_singular(fault)};
  if (fault == 0) return;
  throw NumericError{
      fmt::format("solve: the matrix is singular: it has no pivot in column {}", fault - 1)};
}

std::shared_ptr<const device::Kernel> judged(std::shared_ptr<const device::Kernel> kernel,
                                             std::function<void(std::int64_t)> fail,
                                             bool takes_whole_operand) {
  return std::make_shared<Judged>(std::move(kernel), std::move(fail), takes_whole_operand);
}

std::shared_ptr<const device::Kernel> judged(std::shared_ptr<const device::Kernel> kernel,
                                             const Problem& problem) {
  if (problem.operation.empty()) return kernel;
  const auto fail = [problem](std::int64_t word) {
    throw NumericError{
        fmt::format("{}: {}", problem.operation, describe(problem, std::bit_cast<Verdict>(word)))};
  };
  return judged(std::move(kernel), fail,
                problem.routine != Routine::cholesky && problem.routine != Routine::triangular &&
                    problem.routine != Routine::lu);
}

}  // namespace spillway::kernels::factor
