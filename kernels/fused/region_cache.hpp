#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "kernels/fused/program.hpp"
#include "kernels/library.hpp"

namespace spillway::kernels {

/// One region for each program. Thread-safe.
class RegionCache {
 public:
  template <class Make>
  Region& find(const Program& program, const Make& make) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Region>& known = regions_[program];
    if (!known) known = make();
    return *known;
  }

 private:
  std::mutex mutex_;
  std::map<Program, std::unique_ptr<Region>> regions_;
};

}  // namespace spillway::kernels
