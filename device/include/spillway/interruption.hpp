#pragma once

#include <chrono>
#include <spillway/export.hpp>

namespace spillway {

/// While it lives, this thread calls `test` now and then as it waits for the devices. What that
/// throws leaves the waiting call. Work that has been queued goes on, and the call can be repeated.
/// They nest, and one without a `test` suspends those outside it, as `parfor` bodies do.
class SPILLWAY_API Interruption {
 public:
  using Check = void (*)();
  static constexpr std::chrono::milliseconds period{100};

  explicit Interruption(Check test);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Whether this thread has a check.
  [[nodiscard]] static bool is_possible();
  /// Whether it has, and that has not been made for a `period`.
  [[nodiscard]] static bool is_due();
  /// Makes it, if it is due.
  static void check();

 private:
  Check check_;
  Interruption* outer_;
  std::chrono::steady_clock::time_point due_{};  ///< Set by the first wait.
};

}  // namespace spillway
