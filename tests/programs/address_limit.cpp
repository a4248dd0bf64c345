// Runs itself under many values of `ulimit -v`, from too little for OpenBLAS's own threads to
// enough for everything. Each run may get errors, but no wrong number, and must return from `main`.
//   spillway-test-limit [STEP_MIB]
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <new>
#include <spillway/spillway.hpp>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace {

namespace sw = spillway;
using Matrix = sw::Matrix<double>;

constexpr std::uint64_t mib = 1U << 20U;

enum Outcome : unsigned char { no_runtime = 10, met_errors, computed, wrong };

/// Takes all that is left of the heap, while it lives.
class FullHeap {
 public:
  FullHeap() {
    for (std::size_t size_bytes = 256 * mib; size_bytes >= sizeof(void*);) {
      void* more = ::operator new(size_bytes, std::nothrow);
      if (more == nullptr) {
        size_bytes /= 2;
      } else {
        *static_cast<void**>(more) = std::exchange(last_, more);
      }
    }
  }
  FullHeap(const FullHeap&) = delete;
  FullHeap& operator=(const FullHeap&) = delete;
  ~FullHeap() {
    while (last_ != nullptr) ::operator delete(std::exchange(last_, *static_cast<void**>(last_)));
  }

 private:
  void* last_ = nullptr;
};

/// False if it ran out of memory.
template <class Work>
bool attempt(const Work& work) {
  try {
    work();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const sw::OutOfMemory&) {
    return false;
  }
}

void require(bool right) {
  if (!right) _exit(wrong);
}

/// It takes OpenBLAS, TBB, and the threads of a loop and of a solve's verdict.
void compute(sw::Runtime& rt) {
  constexpr sw::Index n = 300;
  const Matrix ones = rt.full<double>(n, n, 1).eval();
  require(sum(matmul(ones, ones)).item() == n * n * n);
  require(solve(rt.identity<double>(n) * 2, ones).at(7, 7) == 0.5);
  const auto sums = rt.parfor_map(0, 4, [&](sw::Index i) { return sum(ones * i).item(); });
  require(sums[3] == 3 * n * n);
}

void fill_the_device(sw::Runtime& rt) {
  std::vector<Matrix> held;
  require(!attempt([&] {
    for (;;) require(held.emplace_back(rt.full<double>(1 << 20, 4, 3).eval()).at(0, 0) == 3);
  }));
}

/// The heap fills with records of blocks, which the device's thread makes.
void keep_small_results(sw::Runtime& rt) {
  std::vector<Matrix> held;
  std::vector<char> gap;
  attempt([&] { gap.reserve(4 * mib); });
  const FullHeap full;
  gap = std::vector<char>();
  require(!attempt([&] {
    for (const Matrix x = rt.full<double>(2, 2, 1);;) held.push_back((x + held.size()).eval());
  }));
}

/// The runtime's threads work, and matrices and the runtime die, with no heap left.
void fill_the_heap(sw::Runtime rt) {
  std::vector<Matrix> started;
  attempt([&] {
    const Matrix x = rt.full<double>(128, 128, 1).eval();
    for (int i = 0; i < 200; ++i) started.push_back(matmul(x, x + i).eval());
  });
  const FullHeap full;
  attempt([&] { compute(rt); });
  attempt([&] { rt.wait(); });
  for (std::size_t i = 0; i < started.size(); i += 2) started[i] = {};
  started.clear();
  const sw::Runtime last = std::move(rt);
}

Outcome run_limited() {
  Outcome outcome = no_runtime;
  attempt([&] {
    sw::Runtime rt({.devices = "cpu", .disk_space = sw::Bytes(0)});
    outcome = met_errors;
    if (attempt([&] { compute(rt); })) outcome = computed;
    fill_the_device(rt);
    keep_small_results(rt);
    fill_the_heap(std::move(rt));
  });
  return outcome;
}

/// The status of a run under a limit, or -1 if that was too low for it to reach `main`.
int status_under(std::uint64_t limit_bytes, const char* program) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return wrong;
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit{limit_bytes, limit_bytes};
    setrlimit(RLIMIT_AS, &limit);
    dup2(ends[1], STDOUT_FILENO);
    alarm(30);  // Turns a hang into a failure.
    execl("/proc/self/exe", program, "limited", nullptr);
    _exit(wrong);
  }
  close(ends[1]);
  char greeting = 0;
  const bool reached_main = read(ends[0], &greeting, 1) == 1;
  int status = 0;
  waitpid(child, &status, 0);
  close(ends[0]);
  if (!reached_main) return -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::uint64_t mapped_bytes() {
  std::uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "limited") {
    return write(STDOUT_FILENO, ".", 1) == 1 ? run_limited() : wrong;
  }
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return 77;  // A sanitizer maps terabytes.
#endif
  const std::uint64_t step_bytes = (argc == 2 ? std::stoull(argv[1]) : 23) * mib;
  // With each core come a stack and two staging buffers.
  const std::uint64_t ample_bytes = (900 + 12 * std::thread::hardware_concurrency()) * mib;
  const std::uint64_t first_bytes = mapped_bytes() - std::min(mapped_bytes() / 2, 100 * mib);
  int failures = 0;
  std::array<int, 3> counts{};
  for (std::uint64_t limit = first_bytes; limit < first_bytes + ample_bytes; limit += step_bytes) {
    const int status = status_under(limit, argv[0]);
    if (status >= no_runtime && status <= computed) {
      ++counts.at(status - no_runtime);
    } else if (status != -1) {
      std::cerr << "ulimit -v " << limit / 1024 << ": status " << status << '\n';
      ++failures;
    }
  }
  std::cout << counts[0] << " runs had no runtime, " << counts[1] << " met errors, and "
            << counts[2] << " computed everything\n";
  return failures == 0 && counts[0] > 0 && counts[2] > 0 ? 0 : 1;
}
