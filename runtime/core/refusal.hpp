#pragma once

#include <exception>

namespace spillway::runtime {

/// A thread's reason not to compute or read any matrix, for places that cannot throw it themselves.
/// It starts with none, and the earlier one returns when this dies.
class Refusal {
 public:
  Refusal() : outer_(current) { current = this; }
  Refusal(const Refusal&) = delete;
  Refusal& operator=(const Refusal&) = delete;
  ~Refusal() { current = outer_; }

  void set(std::exception_ptr reason) { reason_ = std::move(reason); }

  static void throw_if_any() {
    if (current != nullptr && current->reason_) std::rethrow_exception(current->reason_);
  }

 private:
  static inline thread_local Refusal* current = nullptr;

  Refusal* outer_;
  std::exception_ptr reason_;
};

}  // namespace spillway::runtime
