// Fails each `new` that a small program and the runtime's threads make, in turn and each in a
// process of its own. None may lead to a hang, a crash or a wrong number, then or in the work that
// follows.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <new>
#include <spillway/spillway.hpp>

namespace {

namespace sw = spillway;

enum Outcome : unsigned char { never_struck, survived, wrong };

std::atomic<long> countdown{0};  // The call that takes it from 1 to 0 fails.

bool computes_right(const sw::Matrix<double>& X) {
  const auto ones = sum(X, sw::per_col).t() / 64;
  return sum(matmul(X * 2 + 1, ones)).item() == 3 * 64 * 16;
}

Outcome run_failing(long call) {
  using sw::literals::operator""_KiB;
  sw::Runtime rt({.block_size = 4_KiB});
  const auto X = rt.full<double>(64, 16, 1).eval();
  rt.wait();
  bool right = true;
  countdown = call;
  try {
    right = computes_right(X);
  } catch (const std::bad_alloc&) {
    right = countdown <= 0;
  }
  const bool struck = countdown.exchange(0) <= 0;
  rt.wait();
  if (!right || !computes_right(X)) return wrong;
  return struck ? survived : never_struck;
}

/// -1 if a signal ended it, such as the alarm's after a hang.
int outcome_of(long call) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(run_failing(call));
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace

// NOLINTBEGIN(*-no-malloc, *-owning-memory)
void* operator new(std::size_t size_bytes) {
  if (countdown-- == 1) {
    // As in the standard's: the handler makes room, or throws.
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) throw std::bad_alloc();
    handler();
  }
  void* data = std::malloc(size_bytes + 1);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}

void operator delete(void* data) noexcept { std::free(data); }
void operator delete(void* data, std::size_t /*size_bytes*/) noexcept { std::free(data); }
// NOLINTEND(*-no-malloc, *-owning-memory)

int main() {
  long call = 1;
  for (int outcome = 0; (outcome = outcome_of(call)) != never_struck; ++call) {
    if (outcome != survived) {
      std::cerr << "call " << call << (outcome == wrong ? ": wrong result\n" : ": hang or crash\n");
      return 1;
    }
  }
  std::cout << call - 1 << " failures were survived\n";
  return call > 1 ? 0 : 1;
}
