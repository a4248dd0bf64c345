#include "device/ranks/launcher.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <exception>
#include <fstream>
#include <set>
#include <spillway/errors.hpp>

#include "device/environment.hpp"
#include "device/fork.hpp"

namespace spillway::device {
namespace {

std::optional<std::string> first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = environment(name)) return value;
  }
  return std::nullopt;
}

std::optional<std::string> launched_rank() {
  return first_set({"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"});
}

std::optional<std::string> launched_size() {
  return first_set({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});
}

/// A core may have several hardware threads.
bool is_one_core(const cpu_set_t& allowed) {
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    std::string core = std::to_string(cpu);
    std::ifstream("/sys/devices/system/cpu/cpu" + core + "/topology/thread_siblings_list") >> core;
    cores.insert(core);
  }
  return cores.size() == 1;
}

int own_rank = 0;
int fork_depth_of_rank = 0;
std::terminate_handler earlier_handler = nullptr;

[[noreturn]] void on_terminate() {
  try {
    if (std::current_exception() && fork_depth == fork_depth_of_rank) throw;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "spillway: rank %d ends the job with an uncaught exception: %s\n",
                 own_rank, error.what());
  } catch (...) {
    std::fprintf(stderr, "spillway: rank %d ends the job with an uncaught exception\n", own_rank);
  }
  if (earlier_handler != nullptr) earlier_handler();
  std::abort();
}

}  // namespace

bool has_launched_peers() { return launched_rank() && launched_size() != "1"; }

void require_own_launcher(int world_size) {
  const std::string rank = launched_rank().value_or("0");
  if (world_size > 1 || (launched_size().value_or("1") == "1" && rank == "0")) return;
  throw ArgumentError{fmt::format(
      "a launcher has started this process as rank {} of {}, but MPI finds it alone. Use the "
      "launcher of the MPI that Spillway was built with, or the --mpi option of srun that suits "
      "it, or set standalone (SPILLWAY_STANDALONE) to run each process by itself",
      rank, launched_size().value_or("several"))};
}

void warn_if_pinned() {
  static std::atomic<bool> asked{false};
  const auto rank = launched_rank();
  if (!rank || asked.exchange(true)) return;
  // Every rank is pinned alike, so the first speaks for the job.
  cpu_set_t allowed;
  if (*rank != "0" || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  if (CPU_COUNT(&allowed) >= sysconf(_SC_NPROCESSORS_ONLN) || !is_one_core(allowed)) return;
  std::fputs(
      "spillway: warning: rank 0 is pinned to one core, which all its threads must share. Give "
      "mpirun --bind-to none or --map-by slot:PE=N, or give srun --cpus-per-task=N\n",
      stderr);
}

void report_uncaught_exceptions(int rank) {
  own_rank = rank;
  fork_depth_of_rank = fork_depth;
  earlier_handler = std::set_terminate(on_terminate);
}

}  // namespace spillway::device
