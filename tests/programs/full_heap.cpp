// Fails each `new` that a small program makes on its own thread, in turn and each in a process of
// its own. None may lead to a hang or a wrong number, then or in the work that follows.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <iostream>
#include <new>
#include <spillway/spillway.hpp>

namespace {

namespace sw = spillway;

enum Outcome : unsigned char { never_struck, survived, terminated, wrong };

thread_local long countdown = -1;  // 0 from the failure until the call that met it is over.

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
    right = countdown == 0;
  }
  const bool struck = countdown == 0;
  countdown = -1;
  rt.wait();
  if (!right || !computes_right(X)) return wrong;
  return struck ? survived : never_struck;
}

/// -1 if a signal ended it, such as the alarm's after a hang.
int outcome_of(long call) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    // A destructor that returns a block's memory has no caller to throw to.
    std::set_terminate([] { _exit(countdown == 0 ? terminated : wrong); });
    _exit(run_failing(call));
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace

// NOLINTBEGIN(*-no-malloc, *-owning-memory)
void* operator new(std::size_t size_bytes) {
  const bool fails = countdown == 1;
  if (countdown > 0) --countdown;
  void* data = fails ? nullptr : std::malloc(size_bytes + 1);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}

void operator delete(void* data) noexcept { std::free(data); }
void operator delete(void* data, std::size_t /*size_bytes*/) noexcept { std::free(data); }
// NOLINTEND(*-no-malloc, *-owning-memory)

int main() {
  long survivals = 0;
  long call = 1;
  for (int outcome = 0; (outcome = outcome_of(call)) != never_struck; ++call) {
    if (outcome == survived) {
      ++survivals;
    } else if (outcome != terminated) {
      std::cerr << "call " << call << (outcome == wrong ? ": wrong result\n" : ": hang or crash\n");
      return 1;
    }
  }
  std::cout << survivals << " of " << call - 1 << " failures were survived\n";
  return survivals > call * 9 / 10 ? 0 : 1;
}
