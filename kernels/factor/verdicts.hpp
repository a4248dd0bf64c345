// How the data can make a factorisation fail.
#pragma once

#include <memory>

#include "device/kernel.hpp"
#include "kernels/factor/problems.hpp"

namespace spillway::kernels::factor {

struct Verdict {
  int not_finite;
  /// LAPACK's `info`; or for a column that fails one of our own tests, how far it is from the end.
  /// A negative one is from `judge_condition`.
  int fault;
};

/// What the kernels for `solve` share: how they fail.
class SolveKernel : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const final { return SolveProblem::kernel_name; }
  [[nodiscard]] bool gives_verdict() const final { return true; }
  [[nodiscard]] bool takes_whole_operand() const final { return true; }
  void check(std::int64_t word) const final;
};

/// The kernel for one problem: `kernel` itself, or one that also brings back and checks the verdict
/// that it leaves at the start of its scratch, if the problem asks for that.
std::shared_ptr<const device::Kernel> judged(std::shared_ptr<const device::Kernel> kernel,
                                             const Problem& problem);

}  // namespace spillway::kernels::factor
