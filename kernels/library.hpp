#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "device/context_pool.hpp"
#include "device/kernel.hpp"
#include "kernels/registry.hpp"
#include "kernels/strides.hpp"
#include "kernels/user_kernel.hpp"

namespace spillway::kernels {

struct Program;
struct RegionProblem;

/// A fused program, ready for any block. Thread-safe.
class Region {
 public:
  Region() = default;
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  virtual ~Region() = default;

  /// May compile, the first time that it sees a kind of block. If the program has scalars, the
  /// caller sets the call's `parameters` to them.
  [[nodiscard]] virtual device::Call call(RegionProblem problem) = 0;
};

/// The kernels of one back end: those that are registered, and those made on demand. Thread-safe.
class Library : protected Registry {
 public:
  Library() = default;
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  using Registry::call;

  /// The same program gives the same region, which lives as long as the library.
  [[nodiscard]] virtual Region& region(const Program& program) = 0;
  /// It lives as long as the library. @throws ArgumentError for bad source, DeviceError on the CPU.
  [[nodiscard]] virtual const UserKernel& user_kernel(const std::string& source,
                                                      const std::string& name) = 0;
  /// The vendor's QR of one panel rounds by well under an epsilon for each so many rows.
  [[nodiscard]] virtual Index qr_rows_per_epsilon() const = 0;
};

/// The library for a pool's devices. The pool must outlive it, and be idle when it dies. Compiled
/// kernels are kept under `cache_dir`, unless that is empty.
std::unique_ptr<Library> make_library(device::ContextPool& pool,
                                      const std::filesystem::path& cache_dir);

}  // namespace spillway::kernels
