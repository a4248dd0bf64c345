// How the data can make a factorisation fail.
#pragma once

#include <functional>
#include <memory>
#include <string>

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

/// For a negative fault.
std::string describe_near_singular(int fault);

/// The kernel for one task, which also brings back the verdict that `kernel` leaves at the start of
/// its scratch. `fail` throws for one that is not 0.
std::shared_ptr<const device::Kernel> judged(std::shared_ptr<const device::Kernel> kernel,
                                             std::function<void(std::int64_t)> fail,
                                             bool takes_whole_operand);
/// That, or `kernel` itself if the problem asks for no verdict.
std::shared_ptr<const device::Kernel> judged(std::shared_ptr<const device::Kernel> kernel,
                                             const Problem& problem);

}  // namespace spillway::kernels::factor
