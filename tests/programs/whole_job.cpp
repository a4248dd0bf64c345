// Scenarios that only show in a job of their own, run by tests/ranks/check_jobs.sh. The argument
// names the scenario, and the SPILLWAY_* variables choose the devices.
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <spillway/mpi.hpp>
#include <spillway/spillway.hpp>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

namespace sw = spillway;
using Matrix = sw::Matrix<double>;

constexpr sw::Index rows = 100'000;

// One write, so that the ranks' lines do not mix.
void say(const std::string& line) { std::cout << line + '\n' << std::flush; }

void add_up(sw::Runtime& rt, const Matrix& x) {
  const auto total = static_cast<sw::Index>(sum(x).item());
  say(std::to_string(rt.rank()) + " of " + std::to_string(rt.ranks()) + " has the sum " +
      std::to_string(total));
}

Matrix ones(sw::Runtime& rt) { return rt.full<double>(rows, 1, 1).eval(); }

// Rank 1 does something else before the sum, and leaves if that returns false.
void interrupted(const std::function<bool()>& interruption) {
  sw::Runtime rt;
  const Matrix x = ones(rt);
  rt.wait();
  if (rt.rank() != 1 || interruption()) add_up(rt, x);
}

void stray_read() {
  sw::Runtime rt;
  const Matrix x = ones(rt);
  if (rt.rank() == 0) (void)sum(x).item();
}

// Each rank's child returns from `main`, which must neither wait for the ranks nor finalise MPI.
void forked() {
  sw::Runtime rt;
  const Matrix x = ones(rt);
  if (const pid_t child = fork(); child != 0) {
    int status = -1;
    if (waitpid(child, &status, 0) == child && status == 0) add_up(rt, x);
    return;
  }
  sw::Runtime own({.devices = "cpu"});
  add_up(own, ones(own));
  add_up(rt, x);
}

// Only rank 1 stops. The rest of the loop would keep the others busy past any time limit.
void end_in_a_body(const std::function<void()>& end) {
  sw::Runtime rt;
  rt.parfor(0, 10'000,
            [&](sw::Index) {
              if (rt.rank() == 1) end();
              std::this_thread::sleep_for(std::chrono::milliseconds(100));
            },
            {.partitioner = sw::Partitioner::fixed, .workers = 1, .rank_local = true});
}

void out_of_memory() {
  const bool is_short = sw::Runtime().rank() == 1;
  sw::Runtime rt({.device_memory = sw::Bytes(is_short ? 1U << 17U : 1U << 24U),
                  .host_memory = sw::Bytes(0),
                  .disk_space = sw::Bytes(0)});
  add_up(rt, ones(rt));
}

void without_a_launcher() {
  sw::Runtime rt;
  add_up(rt, ones(rt));
  int started = 0;
  MPI_Initialized(&started);
  say(started != 0 ? "MPI has started" : "MPI has not started");
}

int start_mpi(int level) {
  int granted = 0;
  int rank = 0;
  MPI_Init_thread(nullptr, nullptr, level, &granted);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

// All ranks but the first share a runtime, in reverse order. The application keeps a receive open
// on the same communicator, which must get none of the runtime's messages.
void embedded() {
  const int rank = start_mpi(MPI_THREAD_MULTIPLE);
  MPI_Comm some = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, -rank, &some);
  if (some == MPI_COMM_NULL) {
    sw::Runtime rt;
    add_up(rt, ones(rt));
  } else {
    int received = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, some, &request);
    sw::Runtime rt = sw::make_runtime(some);
    const Matrix x = rt.from_local_rows<double>(rows, 1, std::vector<double>(rows, rank));
    add_up(rt, x);
    MPI_Send(&rank, 1, MPI_INT, rt.rank(), 0, some);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    say("world rank " + std::to_string(received) + " is rank " + std::to_string(rt.rank()));
    MPI_Comm_free(&some);
  }
  MPI_Barrier(MPI_COMM_WORLD);  // aborts if a runtime has finalised MPI
  MPI_Finalize();
}

bool has_thread(const std::string& wanted) {
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    if (std::ifstream(thread.path() / "comm") >> name && name == wanted) return true;
  }
  return false;
}

void finalised_first() {
  start_mpi(MPI_THREAD_MULTIPLE);
  sw::Runtime rt = sw::make_runtime(MPI_COMM_WORLD);
  const Matrix x = ones(rt);
  add_up(rt, x);
  const Matrix still_running = sum(x * x).eval();
  // The newest attribute is the first that MPI deletes, as it starts to finalise.
  const auto look_around = [](MPI_Comm, int, void*, void*) {
    say(has_thread("spillway-mpi") ? "a thread is still in MPI" : "no thread is left in MPI");
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, look_around, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Finalize();
}

void too_few_threads() {
  start_mpi(MPI_THREAD_FUNNELED);
  try {
    const sw::Runtime rt = sw::make_runtime(MPI_COMM_WORLD);
  } catch (const sw::ArgumentError& error) {
    say(error.what());
  }
  MPI_Finalize();
}

const std::map<std::string, std::function<void()>> scenarios{
    {"plain", [] { interrupted([] { return true; }); }},
    {"slow",
     [] {
       interrupted([] {
         std::this_thread::sleep_for(std::chrono::seconds(12));
         return true;
       });
     }},
    {"return", [] { interrupted([] { return false; }); }},
    {"exit", [] { interrupted([]() -> bool { std::exit(0); }); }},
    {"throw", [] { interrupted([]() -> bool { throw std::runtime_error("the dog ate it"); }); }},
    {"kill", [] { interrupted([] { return std::raise(SIGKILL) == 0; }); }},
    {"exit-in-body", [] { end_in_a_body([] { std::exit(0); }); }},
    {"throw-in-body", [] { end_in_a_body([] { throw std::runtime_error("the dog ate it"); }); }},
    {"fork", forked},
    {"stray", stray_read},
    {"out-of-memory", out_of_memory},
    {"no-launcher", without_a_launcher},
    {"embedded", embedded},
    {"finalised-first", finalised_first},
    {"too-few-threads", too_few_threads}};

}  // namespace

// With a second argument it catches exceptions, so that runtimes are destroyed as it unwinds.
int main(int argc, char** argv) {
  if (argc < 2 || !scenarios.contains(argv[1])) {
    std::cerr << "usage: spillway-test-job SCENARIO [catch]\n";
    return 2;
  }
  const std::function<void()>& scenario = scenarios.at(argv[1]);
  if (argc == 2) {
    scenario();
    return 0;
  }
  try {
    scenario();
  } catch (const sw::RemoteError& error) {
    say(std::string("RemoteError: ") + error.what());
  } catch (const std::exception& error) {
    say(std::string("caught: ") + error.what());
  }
  return 0;
}
