// For an application that starts MPI itself. Build it against the MPI that Spillway was built with.
#pragma once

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
