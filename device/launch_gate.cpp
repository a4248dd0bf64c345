#include "device/launch_gate.hpp"

#include <atomic>
#include <chrono>

#include "device/ranks/backoff.hpp"

namespace spillway::device {
namespace {

// Not a `std::shared_mutex`, with which eight busy devices could keep a pause waiting for ever.
std::atomic<int> gate_holders{0};  ///< Threads with passes, or the negated count of pauses.
std::atomic<int> waiting_pauses{0};
thread_local int own_passes = 0;

/// `side` is 1 for a pass and -1 for a pause.
void enter_gate(int side) {
  int holders = gate_holders;
  for (const Backoff backoff;;) {
    if (holders * side < 0) {
      backoff.pause();
      holders = gate_holders;
    } else if (gate_holders.compare_exchange_weak(holders, holders + side)) {
      return;
    }
  }
}

// Only for a while: the pause may be waiting for a holder that is waiting for this thread.
void give_way_to_pauses() {
  using namespace std::chrono_literals;
  if (waiting_pauses == 0) return;
  const auto deadline = std::chrono::steady_clock::now() + 10ms;
  for (const Backoff backoff; waiting_pauses > 0 && std::chrono::steady_clock::now() < deadline;) {
    backoff.pause();
  }
}

}  // namespace

LaunchPass::LaunchPass(DeviceKind kind) : is_needed_(kind == DeviceKind::cuda) {
  if (!is_needed_ || own_passes++ > 0) return;
  give_way_to_pauses();
  enter_gate(1);
}

LaunchPass::~LaunchPass() {
  if (is_needed_ && --own_passes == 0) --gate_holders;
}

LaunchPause::LaunchPause() {
  ++waiting_pauses;
  enter_gate(-1);
  --waiting_pauses;
}

LaunchPause::~LaunchPause() { ++gate_holders; }

}  // namespace spillway::device
