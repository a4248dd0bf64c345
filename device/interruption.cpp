#include <spillway/interruption.hpp>
#include <utility>

namespace spillway {
namespace {

thread_local Interruption* innermost_interruption = nullptr;

}  // namespace

Interruption::Interruption(Check test)
    : check_(test), outer_(std::exchange(innermost_interruption, this)) {}

Interruption::~Interruption() { innermost_interruption = outer_; }

bool Interruption::is_possible() {
  return innermost_interruption != nullptr && innermost_interruption->check_ != nullptr;
}

bool Interruption::is_due() {
  if (!is_possible()) return false;
  const auto now = std::chrono::steady_clock::now();
  auto& due = innermost_interruption->due_;
  if (due == decltype(now){}) due = now + period;
  return now >= due;
}

void Interruption::check() {
  if (!is_due()) return;
  innermost_interruption->due_ = {};
  innermost_interruption->check_();
}

}  // namespace spillway
