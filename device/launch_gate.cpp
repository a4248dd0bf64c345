#include "device/launch_gate.hpp"

#include <atomic>

#include "device/ranks/backoff.hpp"

namespace spillway::device {
namespace {

// Not a `std::shared_mutex`, with which eight busy devices could keep a pause waiting for ever.
std::atomic<int> threads_with_passes{0};
std::atomic<int> launch_pauses{0};
thread_local int own_passes = 0;

void await_zero(const std::atomic<int>& count) {
  for (const Backoff backoff; count > 0;) backoff.pause();
}

}  // namespace

LaunchPass::LaunchPass(DeviceKind kind) : is_needed_(kind == DeviceKind::cuda) {
  if (!is_needed_ || own_passes++ > 0) return;
  for (++threads_with_passes; launch_pauses > 0; ++threads_with_passes) {
    --threads_with_passes;
    await_zero(launch_pauses);
  }
}

LaunchPass::~LaunchPass() {
  if (is_needed_ && --own_passes == 0) --threads_with_passes;
}

LaunchPause::LaunchPause() {
  ++launch_pauses;
  await_zero(threads_with_passes);
}

LaunchPause::~LaunchPause() { --launch_pauses; }

}  // namespace spillway::device
