#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "device/context_pool.hpp"
#include "device/kernel.hpp"
#include "kernels/array/problems.hpp"
#include "kernels/factor/problems.hpp"
#include "kernels/nn/layers.hpp"
#include "kernels/problems.hpp"
#include "kernels/program.hpp"
#include "kernels/sparse/problems.hpp"
#include "kernels/user_kernel.hpp"

namespace spillway::kernels {

/// A fused program, ready for any block. Thread-safe.
class Region {
 public:
  Region() = default;
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  virtual ~Region() = default;

  /// May compile, the first time that it sees a kind of block.
  [[nodiscard]] virtual device::Call call(RegionProblem problem) = 0;
};

/// The kernels of one back end. Each call names a kernel and the scratch that it needs; which
/// kernel, and so the order of its sums, depends on the problem alone. Thread-safe.
class Library {
 public:
  explicit Library(device::ContextPool& pool) : layers_(nn::make_layers(pool)) {}
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  /// The same program gives the same region, which lives as long as the library.
  [[nodiscard]] Region& region(const Program& program);

  [[nodiscard]] virtual device::Call merge(const MergeProblem& problem) = 0;
  [[nodiscard]] virtual device::Call product(const ProductProblem& problem) = 0;
  [[nodiscard]] virtual device::Call gather(GatherProblem problem) = 0;
  [[nodiscard]] virtual device::Call solve(const SolveProblem& problem) = 0;
  [[nodiscard]] virtual device::Call sparse(sparse::Problem problem) = 0;
  [[nodiscard]] virtual device::Call array(const array::Problem& problem) = 0;
  [[nodiscard]] virtual device::Call group_sums(const array::SumGroups& problem) = 0;
  [[nodiscard]] virtual device::Call factor(factor::Problem problem) = 0;
  /// The vendor's QR of one panel rounds by well under an epsilon for each so many rows.
  [[nodiscard]] virtual Index qr_rows_per_epsilon() const = 0;
  /// It lives as long as the library. @throws ArgumentError for bad source, DeviceError on the CPU.
  [[nodiscard]] virtual const UserKernel& user_kernel(const std::string& source,
                                                      const std::string& name) = 0;
  [[nodiscard]] nn::Layers& layers() { return *layers_; }

 protected:
  [[nodiscard]] virtual std::unique_ptr<Region> make_region(const Program& program) = 0;

 private:
  std::mutex mutex_;
  std::map<Program, std::unique_ptr<Region>> regions_;
  std::unique_ptr<nn::Layers> layers_;
};

/// The library for a pool's devices. The pool must outlive it, and be idle when it dies. Compiled
/// kernels are kept under `cache_dir`, unless that is empty.
std::unique_ptr<Library> make_library(device::ContextPool& pool,
                                      const std::filesystem::path& cache_dir);

template <class Problem>
device::Call make_call(std::shared_ptr<const device::Kernel> kernel, Problem problem,
                       std::size_t scratch_bytes = 0) {
  return {std::move(kernel), std::make_shared<const Problem>(std::move(problem)), scratch_bytes};
}

}  // namespace spillway::kernels
