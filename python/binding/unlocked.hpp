// Any call into the runtime may wait, and so is made without the interpreter's lock.
#pragma once

#include <nanobind/nanobind.h>

#include <spillway/interruption.hpp>

namespace spillway::python {

namespace nb = nanobind;

/// Gives up the interpreter's lock while it lives. On the main thread, signals end its waits.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

  /// Notes which thread handles signals. As the interpreter exits, daemon threads will finish the
  /// calls that they are in, and stop there: Python would end them in the middle of our frames.
  static void prepare();

 private:
  Interruption interruption_;
  PyThreadState* state_;
};

/// For a bound function whose arguments and result hold no Python object.
inline constexpr nb::call_guard<Unlocked> unlocked;

template <class Work>
auto without_lock(const Work& work) {
  const Unlocked guard;
  return work();
}

/// Holds the lock while the runtime calls Python code, whose own calls are not interrupted: they
/// may be doing another iteration's work.
class Callback {
 public:
  Callback();
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;
  ~Callback();

  /// On this thread.
  [[nodiscard]] static bool is_running();

 private:
  nb::gil_scoped_acquire lock_;
};

}  // namespace spillway::python
