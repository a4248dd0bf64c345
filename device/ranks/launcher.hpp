// What mpirun, srun and their like tell a process, without starting MPI.
#pragma once

namespace spillway::device {

/// Whether a launcher started this process, and may have started others with it.
bool has_launched_peers();

/// Under the launcher of another MPI, each process finds itself in a world of one.
/// @throws ArgumentError if `world_size` is that, and the launcher has started several.
void require_own_launcher(int world_size);

/// Prints a warning, once, if a launcher has left this process one core of several.
void warn_if_pinned();

/// From now on an exception that ends the process is printed with this rank's number.
void report_uncaught_exceptions(int rank);

}  // namespace spillway::device
