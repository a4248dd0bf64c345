#pragma once

#include <bit>
#include <cstdint>
#include <spillway/errors.hpp>
#include <string>

#include "device/kernel.hpp"

namespace spillway::kernels {

struct SolveVerdict {
  std::int32_t not_finite = 0;
  std::int32_t zero_pivot = 0;  ///< Counted from 1, as LAPACK's `info` is.
};

/// What both back ends' `solve` share: how it fails.
class SolveKernel : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const final { return "solve"; }
  [[nodiscard]] bool gives_verdict() const final { return true; }
  [[nodiscard]] bool takes_whole_operand() const final { return true; }

  void check(std::int64_t word) const final {
    const auto verdict = std::bit_cast<SolveVerdict>(word);
    if (verdict.not_finite != 0) throw NumericError{"solve: an operand holds NaN or infinity"};
    if (verdict.zero_pivot != 0) {
      throw NumericError{"solve: the matrix is singular: it has no pivot in column " +
                         std::to_string(verdict.zero_pivot - 1)};
    }
  }
};

}  // namespace spillway::kernels
