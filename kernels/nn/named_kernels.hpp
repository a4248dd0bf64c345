#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "kernels/nn/layers.hpp"

namespace spillway::kernels::nn {

/// One kernel for each name, made on first use: the scheduler batches and reports work by kernel.
class NamedKernels {
 public:
  /// A `Kernel` is made from its name and `extras`.
  template <class Kernel, class Problem, class... Extras>
  device::Call call(const Problem& problem, std::size_t scratch_bytes, const Extras&... extras) {
    const std::string_view name = name_of(problem);
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const device::Kernel>& kernel = kernels_[name];
    if (!kernel) kernel = std::make_shared<Kernel>(name, extras...);
    return {kernel, std::make_shared<const Problem>(problem), scratch_bytes};
  }

 private:
  std::mutex mutex_;
  std::map<std::string_view, std::shared_ptr<const device::Kernel>> kernels_;
};

}  // namespace spillway::kernels::nn
