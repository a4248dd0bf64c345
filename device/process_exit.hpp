// Vendor libraries tear themselves down in exit handlers, after which a call into them can crash.
// A matrix in a global variable dies later still, and its work may be running.
#pragma once

#include <functional>

namespace spillway::device {

/// Once true, owners of vendor resources leave them to the operating system.
bool process_is_exiting() noexcept;

/// From now on `exit` ends the process with status 1, and runs no hook.
void fail_at_once_on_exit() noexcept;

/// Calls a function when the process starts to exit, unless it is destroyed first. If the main
/// thread is the one that exits, that is before any exit handler or static destructor runs. The
/// newest hook runs first, and none that a forked child has inherited.
class ExitHook {
 public:
  /// `before_exit` must not throw.
  explicit ExitHook(std::function<void()> before_exit);
  ExitHook(const ExitHook&) = delete;
  ExitHook& operator=(const ExitHook&) = delete;
  ~ExitHook();

  void run() const { before_exit_(); }

 private:
  std::function<void()> before_exit_;
};

}  // namespace spillway::device
