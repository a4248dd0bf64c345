#pragma once

#include <array>
#include <memory>

#include "device/kernel.hpp"
#include "kernels/factor/problems.hpp"
#include "kernels/problems.hpp"
#include "kernels/types/portable.hpp"

namespace spillway::device {
class LibraryHandles;
}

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
  [[nodiscard]] std::string_view name() const final { return "solve"; }
  [[nodiscard]] bool gives_verdict() const final { return true; }
  [[nodiscard]] bool takes_whole_operand() const final { return true; }
  void check(std::int64_t word) const final;
};

/// An extent in at most 64 bands, so that a sum along a square's lines has enough threads.
struct Bands {
  explicit Bands(Index cells)
      : extent(cells),
        length(cells > 2048 ? (cells + 63) / 64 : 32),
        count((cells + length - 1) / length) {}

  [[nodiscard]] SPILLWAY_PORTABLE Index begin(Index band) const {
    return band * length < extent ? band * length : extent;
  }

  Index extent, length, count;
};

/// Offsets in a task's scratch, which starts with its verdict.
struct Scratch {
  explicit Scratch(const Problem& problem);

  std::size_t copy, vectors, inverse, workspace;
};

/// Offsets from `Scratch::copy` for the check of a Cholesky factor, which starts with its
/// `ConditionSums`.
struct CholeskyRoom {
  explicit CholeskyRoom(const Problem& problem);

  std::size_t parts, roots, w, y, end;
};

/// Offsets in a solve's scratch, which starts with its verdict.
struct SolveScratch {
  explicit SolveScratch(const SolveProblem& problem);

  std::size_t factors, pivots, units, parts, probe, condition, workspace;
};

/// One back end's factorisations.
class Calls {
 public:
  using Factory = std::shared_ptr<const device::Kernel> (*)(std::string_view name);

  explicit Calls(Factory make_kernel);

  /// The problem's `workspace_bytes` has been set.
  [[nodiscard]] device::Call call(const Problem& problem) const;

 private:
  std::array<std::shared_ptr<const device::Kernel>, 6> kernels_;
};

std::shared_ptr<const device::Kernel> make_cpu_kernel(std::string_view name);
std::size_t cpu_workspace_bytes(const Problem& problem);
std::shared_ptr<const device::Kernel> make_cpu_solve_kernel();

std::shared_ptr<const device::Kernel> make_cuda_kernel(std::string_view name);
std::size_t cuda_workspace_bytes(device::LibraryHandles& handles, const Problem& problem);
std::shared_ptr<const device::Kernel> make_cuda_solve_kernel();
std::size_t cuda_workspace_bytes(device::LibraryHandles& handles, const SolveProblem& problem);

}  // namespace spillway::kernels::factor
