#pragma once

#include <memory>
#include <utility>

#include "device/cpu/cpu_context.hpp"
#include "device/kernel.hpp"
#include "device/parallel.hpp"

namespace spillway::kernels::cpu {

inline constexpr std::size_t batch_limit = 16;

/// Runs `body(i)` for each i below `count` on the cores. A single one stays on this thread.
template <class Body>
void for_each_index(std::size_t count, const Body& body) {
  device::parallel_for(std::size_t{0}, count, body);
}

/// A kernel that runs a batch's problems side by side, from its stream's thread.
template <class Base = device::Kernel>
class CpuKernel : public Base {
 public:
  void launch(device::Stream& stream, std::vector<device::Launch> batch) const final {
    static_cast<device::CpuStream&>(stream).enqueue(
        [this, alive = this->shared_from_this(), batch = std::move(batch)] {
          for_each_index(batch.size(), [&](std::size_t i) { run(batch[i]); });
        });
  }

  [[nodiscard]] std::size_t batch_limit() const final { return cpu::batch_limit; }

 private:
  virtual void run(const device::Launch& launch) const = 0;
};

}  // namespace spillway::kernels::cpu
