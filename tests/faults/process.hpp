// What this process holds, and a guard against its hanging.
#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <string>
#include <thread>

namespace spillway::test {

/// Leaves out what the CUDA driver opens when it sees fit.
[[nodiscard]] std::int64_t open_descriptors();

[[nodiscard]] std::int64_t resident_bytes();
/// What `malloc` has handed out and not got back.
[[nodiscard]] std::int64_t heap_bytes();

/// Whether `holds` comes true soon.
template <class Condition>
[[nodiscard]] bool eventually(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

/// Aborts the process, naming `what`, unless it is destroyed in time.
class Watchdog {
 public:
  Watchdog(std::string what, std::chrono::seconds patience);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() { finished_.set_value(); }

 private:
  std::promise<void> finished_;
  std::jthread thread_;
};

}  // namespace spillway::test
