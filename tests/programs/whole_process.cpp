// Scenarios that only show in a process of their own, run by tests/runtime/lifetime_test.cpp.
// The arguments name the scenario, and the SPILLWAY_* variables choose the devices.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <spillway/cuda.hpp>
#include <spillway/spillway.hpp>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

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

/// As `fork`. The alarm turns a hang of the child into a failure.
pid_t fork_watched() {
  const pid_t child = fork();
  if (child == 0) alarm(20);
  return child;
}

int status_of(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child ? status : -1;
}

bool is_refused_for_the_fork(const std::function<void()>& call) {
  try {
    call();
  } catch (const sw::ArgumentError& error) {
    return std::string_view(error.what()).find("forked child") != std::string_view::npos;
  }
  return false;
}

bool a_runtime_of_its_own_works() {
  sw::Runtime own({.devices = "cpu", .stats = false, .trace = ""});
  const Matrix ones = own.full<double>(300, 300, 1);
  return sum(matmul(ones, ones)).item() == 300 * 300 * 300;
}

/// The child inherits one of everything while the runtime is busy, and returns from `main`.
bool a_child_is_refused_and_returns(sw::Runtime& rt, const std::filesystem::path& folder) {
  const Matrix x = rt.full<double>(300, 300, 2).eval();
  Matrix changed = x;
  sw::save(folder / "saved", {{"x", x}});
  const sw::Checkpoint checkpoint(rt, folder / "saved");
  const sw::Resident hold = keep_resident(x);
  const sw::Label label(rt, "forking");
  sw::Collector collector(x);
  const sw::cuda::ContextPool pool(rt);
  const sw::cuda::Context context = pool.reserve();
  sw::cuda::Buffer<double> buffer(context, 1);
  const sw::cuda::ReadAccess reading(context, x);
  const sw::cuda::WriteAccess writing(context, changed);
  std::array<double, 1> cell{};
  const std::vector<std::function<void()>> calls{
      [&] { std::ignore = x.at(0, 0); },
      [&] { std::ignore = x.to_vector(); },
      [&] { std::ignore = x + 1; },
      [&] { x.eval(); },
      [&] { offload(x); },
      [&] { write(folder / "x.csv", x); },
      [&] { rt.wait(); },
      [&] { std::ignore = rt.zeros<double>(1, 1); },
      [&] { std::ignore = rt.stats(); },
      [&] { rt.parfor(0, 2, [](sw::Index) {}); },
      [&] { collector.add(x); },
      [&] { std::ignore = collector.result(); },
      [&] { std::ignore = checkpoint.load<double>("x"); },
      [&] { std::ignore = pool.reserve(); },
      [&] { context.synchronize(); },
      [&] { std::ignore = sw::cuda::Buffer<double>(context, 1); },
      [&] { buffer.copy_to(cell); },
      [&] { std::ignore = std::move(buffer).to_matrix(1, 1); }};

  for (int round = 0; round < 10; ++round) {
    leave_work_pending(rt, round % 2 == 0 ? "matmul" : "solve");
    const pid_t child = fork_watched();
    if (child == 0)
      return x.rows() == 300 && std::ranges::all_of(calls, is_refused_for_the_fork) &&
             a_runtime_of_its_own_works();
    if (const int status = status_of(child); status != 0) {
      std::cerr << "child " << round << " ended with the wait status " << status << '\n';
      return false;
    }
  }
  return !std::filesystem::exists(folder / "trace.json") && sum(x).item() == 2 * 300 * 300;
}

bool a_child_must_end_within_a_body(sw::Runtime& rt) {
  const Matrix x = rt.full<double>(2, 2, 1).eval();
  const auto statuses = rt.parfor_map(0, 4, [&](sw::Index i) {
    const pid_t child = fork_watched();
    if (child != 0) return status_of(child);
    if (i < 2) std::exit(is_refused_for_the_fork([&] { std::ignore = x.at(0, 0); }) ? 0 : 1);
    std::set_terminate([] { _exit(3); });
    return 0;
  });
  return statuses == std::vector{0, 0, W_EXITCODE(3, 0), W_EXITCODE(3, 0)};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::unique_ptr<sw::Runtime> local_runtime =
      global_runtime ? nullptr : std::make_unique<sw::Runtime>();
  sw::Runtime& rt = global_runtime ? *global_runtime : *local_runtime;

  const std::string_view scenario = argc > 1 ? argv[1] : "";
  if (scenario == "long-loop") return long_loop_uses_constant_memory(rt) ? 0 : 1;
  if (scenario == "trap") return a_trap_fails_every_read(rt) ? 0 : 1;
  if (scenario == "fork" && argc == 3) return a_child_is_refused_and_returns(rt, argv[2]) ? 0 : 1;
  if (scenario == "fork-in-body") return a_child_must_end_within_a_body(rt) ? 0 : 1;
  if ((scenario == "return" || scenario == "exit") && argc == 3) {
    leave_work_pending(rt, argv[2]);
    if (scenario == "exit") std::exit(0);  // leaves the local runtime running
    return 0;
  }
  std::cerr << "usage: spillway-test-process long-loop|trap|fork FOLDER|fork-in-body|"
               "(return|exit) (cellwise|matmul|solve)\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
