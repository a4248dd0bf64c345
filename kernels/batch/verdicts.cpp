#include "kernels/batch/verdicts.hpp"

#include <fmt/format.h>

#include <spillway/errors.hpp>
#include <string>

#include "kernels/factor/verdicts.hpp"

namespace spillway::kernels::batch {
namespace {

std::string describe(Routine routine, int fault) {
  if (fault == not_finite) return "an operand holds NaN or infinity";
  if (fault == no_convergence) return "the iteration did not converge";
  if (fault < 0) return factor::describe_near_singular(fault);
  return fmt::format("the matrix is {}: it has no pivot in column {}",
                     routine == Routine::cholesky ? "not positive definite" : "singular",
                     fault - 1);
}

}  // namespace

void add_factor_kernel(Registry& registry, const std::shared_ptr<const device::Kernel>& kernel) {
  registry.add<NamedFactor>([kernel](const NamedFactor& named) {
    const auto check = [named](std::int64_t verdict) {
      throw NumericError{fmt::format("{}: at place {} of the batch, {}", named.operation,
                                     named.first + 0x7fffffff - (verdict >> 32U),
                                     describe(named.problem.routine, static_cast<int>(verdict)))};
    };
    return make_call(factor::judged(kernel, check, false), named.problem, sizeof(Int));
  });
}

}  // namespace spillway::kernels::batch
