#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernels/fused/cuda/modules.hpp"
#include "kernels/user_kernel.hpp"

namespace spillway::kernels::cuda {

/// The kernels that a program has asked for, each loaded once. Thread-safe.
class UserKernels {
 public:
  UserKernels(device::ContextPool& pool, Modules& modules) : pool_(&pool), modules_(&modules) {}

  /// @throws ArgumentError if the source does not compile, or lacks that function.
  [[nodiscard]] const UserKernel& load(const std::string& source, const std::string& name);

 private:
  device::ContextPool* pool_;
  Modules* modules_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, std::unique_ptr<UserKernel>> loaded_;
};

}  // namespace spillway::kernels::cuda
