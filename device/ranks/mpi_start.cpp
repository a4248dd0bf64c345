// Starting and finalising MPI, or joining an application that has.
#include <fmt/format.h>

#include <mutex>

#include "device/process_exit.hpp"
#include "device/ranks/launcher.hpp"
#include "device/ranks/mpi_communicator.hpp"

namespace spillway::device {
namespace {

/// The first process to come here with a use for MPI is the rank. Its forked children are none.
bool is_child_of_rank() {
  static const ProcessMark rank;
  return rank.inherited();
}

bool mpi_has_started() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0;
}

void require_threads() {
  int level = 0;
  MPI_Query_thread(&level);
  if (level >= MPI_THREAD_MULTIPLE) return;
  throw ArgumentError{fmt::format(
      "MPI runs at thread level {}, and Spillway calls it from threads of its own. Start it with "
      "MPI_Init_thread and MPI_THREAD_MULTIPLE",
      level == MPI_THREAD_SINGLE     ? "MPI_THREAD_SINGLE"
      : level == MPI_THREAD_FUNNELED ? "MPI_THREAD_FUNNELED"
                                     : "MPI_THREAD_SERIALIZED")};
}

/// MPI, when we started it. Ranks meet here to make a runtime and to exit, so one that exits
/// instead of making the next runtime does not leave the others waiting.
class World {
 public:
  World() { MPI_Comm_rank(lobby_.get(), &rank_); }

  [[nodiscard]] int rank() const { return rank_; }

  std::unique_ptr<Communicator> join() {
    require_threads();
    int size = 0;
    MPI_Comm_size(lobby_.get(), &size);
    require_own_launcher(size);
    if (const auto leaver = meet(false)) {
      throw RemoteError{
          fmt::format("rank {} has exited, while rank {} was making a Runtime", *leaver, rank_)};
    }
    return std::make_unique<MpiCommunicator>(lobby_.get());
  }

 private:
  /// The first rank that is leaving. Once there is one, nobody comes here again.
  std::optional<int> meet(bool leaving) {
    constexpr int nobody = std::numeric_limits<int>::max();
    if (first_leaver_) return first_leaver_;
    int first = leaving ? rank_ : nobody;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, lobby_.get(), &request);
    attendance_.await(request, leaving ? "while exiting" : "while making a Runtime");
    if (first == nobody) return std::nullopt;
    attendance_.close();
    return first_leaver_ = first;
  }

  OwnedComm lobby_{MPI_COMM_WORLD};
  Attendance attendance_{lobby_.get()};
  int rank_ = 0;
  std::optional<int> first_leaver_;
  FinalizeHook before_finalize_{[this] {
    meet(true);
    lobby_.release();
  }};
  ExitHook before_exit_{[] {
    if (mpi_has_finalized()) return;
    run_finalize_hooks();
    MPI_Finalize();
  }};
};

}  // namespace

std::unique_ptr<Communicator> join_launched_ranks() {
  static std::mutex mutex;
  static World* world = nullptr;  // Never destroyed: its hooks run at exit.
  if (!has_launched_peers() || is_child_of_rank()) return nullptr;
  const std::lock_guard lock(mutex);
  if (mpi_has_finalized() || (world == nullptr && mpi_has_started())) return nullptr;
  if (world == nullptr) {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    world = new World;
    report_uncaught_exceptions(world->rank());
  }
  auto ranks = world->join();
  return ranks->size() > 1 ? std::move(ranks) : nullptr;
}

std::unique_ptr<Communicator> join_ranks_of(const void* communicator) {
  if (is_child_of_rank()) {
    throw ArgumentError{
        "make_runtime: this process is a forked child, and cannot use its parent's MPI"};
  }
  if (!mpi_has_started() || mpi_has_finalized()) {
    throw ArgumentError{"make_runtime: MPI is not running. Call MPI_Init_thread first"};
  }
  require_threads();
  MPI_Comm comm = *static_cast<const MPI_Comm*>(communicator);
  if (comm == MPI_COMM_NULL) {
    throw ArgumentError{"make_runtime: the communicator is MPI_COMM_NULL on this rank"};
  }
  int joins_two_groups = 0;
  MPI_Comm_test_inter(comm, &joins_two_groups);
  if (joins_two_groups != 0) {
    throw ArgumentError{"make_runtime: an intercommunicator must be merged first"};
  }
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size > 1 ? std::make_unique<MpiCommunicator>(comm) : nullptr;
}

}  // namespace spillway::device
