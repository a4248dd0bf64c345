// For an application that starts MPI itself. Build it against the MPI that Spillway was built with.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include <spillway/runtime.hpp>
#include <utility>

namespace spillway {

/// A runtime that spans the ranks of `communicator`, all of which make this call. Its messages
/// never meet the caller's. The caller finalises MPI, before or after the runtime dies.
/// @throws ArgumentError unless MPI is running with `MPI_THREAD_MULTIPLE`.
[[nodiscard]] inline Runtime make_runtime(MPI_Comm communicator, Options options = {}) {
  return detail::runtime_on(&communicator, std::move(options));
}

}  // namespace spillway

/// Through MPI's profiling interface: live runtimes part before MPI starts to finalise, when no
/// other thread may be inside it. It passes the call on, to a profiler if there is one.
// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" __attribute__((weak)) int MPI_Finalize() {
  spillway::detail::leave_mpi();
  const auto next = reinterpret_cast<int (*)()>(dlsym(RTLD_NEXT, "MPI_Finalize"));
  return next != nullptr ? next() : PMPI_Finalize();
}
