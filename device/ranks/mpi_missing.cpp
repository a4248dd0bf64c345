#include "device/ranks/communicator.hpp"
#include "device/ranks/launcher.hpp"

namespace spillway::device {

std::unique_ptr<Communicator> join_launched_ranks() {
  if (!has_launched_peers()) return nullptr;
  throw ArgumentError{
      "a launcher has started several ranks, but this build of Spillway has no MPI. Rebuild with "
      "SPILLWAY_MPI, or set standalone (SPILLWAY_STANDALONE) to run each process by itself"};
}

std::unique_ptr<Communicator> join_ranks_of(const void* /*communicator*/) {
  throw ArgumentError{"make_runtime: this build of Spillway has no MPI. Rebuild with SPILLWAY_MPI"};
}

void run_finalize_hooks() {}

}  // namespace spillway::device
