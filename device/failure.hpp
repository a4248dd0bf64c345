#pragma once

#include <exception>

namespace spillway::device {

/// The exception that `work` throws, or null.
template <class Work>
[[nodiscard]] std::exception_ptr failure_in(const Work& work) {
  try {
    work();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

}  // namespace spillway::device
