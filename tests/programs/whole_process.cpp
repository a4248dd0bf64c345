// Scenarios that only show in a process of their own, run by tests/runtime/lifetime_test.cpp.
// The arguments name the scenario, and the SPILLWAY_* variables choose the devices.
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <memory>
#include <spillway/cuda.hpp>
#include <spillway/spillway.hpp>
#include <stdexcept>
#include <string_view>
#include <thread>

#include "tests/faults/process.hpp"

namespace {

namespace sw = spillway;
using sw::test::resident_bytes;
using Matrix = sw::Matrix<double>;

std::unique_ptr<sw::Runtime> start_before_main() {
  if (std::getenv("SPILLWAY_TEST_GLOBAL_RUNTIME") == nullptr) return nullptr;
  return std::make_unique<sw::Runtime>();
}

// One matrix is destroyed after the global runtime, and one before it.
Matrix older_global;
const std::unique_ptr<sw::Runtime> global_runtime = start_before_main();
Matrix younger_global;

Matrix describe_work(sw::Runtime& rt, std::string_view work) {
  constexpr sw::Index n = 384;
  Matrix x = rt.random_uniform<double>(n, n, 1);
  if (work == "cellwise") return tanh(x) + sum(x, sw::per_col);
  if (work == "matmul") return matmul(matmul(x, x.t()), x);
  if (work == "solve") return solve(x + n * rt.identity<double>(n), x);
  throw std::invalid_argument("unknown kind of work");
}

void leave_work_pending(sw::Runtime& rt, std::string_view work) {
  older_global = describe_work(rt, work).eval();
  younger_global = older_global + 1;  // described but never started
}

Matrix count_up(sw::Runtime& rt, int steps) {
  Matrix x = rt.zeros<double>(2, 2);
  for (int step = 0; step < steps; ++step) x += 1;
  return x;
}

bool long_loop_uses_constant_memory(sw::Runtime& rt) {
  constexpr int warm_up_steps = 50'000;
  constexpr int steps = 1'000'000;
  constexpr std::int64_t allowed_growth_bytes = std::int64_t{32} * steps;  // under a node per step

  // The first loop takes the slabs, starts the threads and compiles the kernels.
  if (count_up(rt, warm_up_steps).at(1, 1) != warm_up_steps) return false;
  const std::int64_t before_bytes = resident_bytes();
  const Matrix x = count_up(rt, steps);
  const std::int64_t growth_bytes = resident_bytes() - before_bytes;
  const double count = x.at(1, 1);
  std::cout << "counted to " << count << " and grew by " << growth_bytes << " bytes\n";
  return count == steps && growth_bytes < allowed_growth_bytes;
}

/// After a trap, CUDA fails every call that the process makes.
bool a_trap_fails_every_read(sw::Runtime& rt) {
  const sw::cuda::Kernel trap(rt, R"(
    extern "C" __global__ void trap() {
      for (const long long start = clock64(); clock64() - start < 400000000;) {}
      __trap();
    })",
                              "trap");
  const Matrix x = describe_work(rt, "cellwise").eval();
  rt.wait();
  const Matrix trapped = map_blocks(
      [&](sw::BlockContext& context, sw::BlockView<double> /*out*/,
          sw::BlockView<const double> /*in*/) {
        trap.launch(context, sw::cuda::LaunchShape::covering(1));
      },
      x);

  std::atomic<int> wrong{0};
  const auto expect_device_error = [&](const char* what, const auto& read) {
    try {
      read();
      std::cerr << what << " gave a value\n";
    } catch (const sw::DeviceError&) {
      return;
    } catch (const std::exception& error) {
      std::cerr << what << " gave another error: " << error.what() << '\n';
    }
    ++wrong;
  };
  {
    // These wait while the kernel spins.
    const auto reader = [&](const char* what, auto read) {
      return std::jthread([&, what, read] { expect_device_error(what, read); });
    };
    const std::array readers{
        reader("the kernel's result", [&] { return trapped.to_vector(); }),
        reader("a sum", [&] { return sum(trapped).item(); }),
        reader("a product", [&] { return matmul(trapped, x).to_vector(); }),
        reader("a solve", [&] { return solve(trapped, x).to_vector(); }), reader("a loop", [&] {
          return rt.parfor_map(0, 4, [&](sw::Index i) { return trapped.at(i, i); });
        })};
  }
  expect_device_error("an earlier value", [&] { return x.to_vector(); });
  expect_device_error("new work", [&] { return describe_work(rt, "matmul").to_vector(); });
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::unique_ptr<sw::Runtime> local_runtime =
      global_runtime ? nullptr : std::make_unique<sw::Runtime>();
  sw::Runtime& rt = global_runtime ? *global_runtime : *local_runtime;

  const std::string_view scenario = argc > 1 ? argv[1] : "";
  if (scenario == "long-loop") return long_loop_uses_constant_memory(rt) ? 0 : 1;
  if (scenario == "trap") return a_trap_fails_every_read(rt) ? 0 : 1;
  if ((scenario == "return" || scenario == "exit") && argc == 3) {
    leave_work_pending(rt, argv[2]);
    if (scenario == "exit") std::exit(0);  // leaves the local runtime running
    return 0;
  }
  std::cerr
      << "usage: spillway-test-process long-loop|trap|(return|exit) (cellwise|matmul|solve)\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
