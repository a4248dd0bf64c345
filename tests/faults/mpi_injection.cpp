// Through MPI's profiling interface. A call fails as MPI's own do: the communicator's error handler
// runs, and if that returns, so does the call, with nothing done.
#include <mpi.h>

#include <atomic>
#include <cstdio>
#include <string_view>

#include "tests/faults/injection.hpp"

namespace spillway::test {
namespace {

std::atomic<const char*> chosen{""};

/// A request does not tell its communicator, but each thread waits for the one it has just made.
thread_local MPI_Comm last_comm = MPI_COMM_WORLD;

template <class Function, class... Arguments>
int call(std::string_view name, MPI_Comm comm, Function real, Arguments... arguments) {
  last_comm = comm;
  if (name != chosen.load() || !strikes(Call::mpi)) return real(arguments...);
  std::fprintf(stderr, "injected a fault into %s\n", chosen.load());
  // The program's own communicator is taken to return its errors, which is the harder case.
  if (name != "MPI_Comm_dup") PMPI_Comm_call_errhandler(comm, MPI_ERR_INTERN);
  return MPI_ERR_INTERN;
}

}  // namespace

void choose_mpi_function(const char* name) { chosen = name; }

}  // namespace spillway::test

using spillway::test::call;
using spillway::test::last_comm;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  return call(__func__, comm, PMPI_Comm_dup, comm, copy);
}

int MPI_Iallgather(const void* from, int from_count, MPI_Datatype from_type, void* to, int to_count,
                   MPI_Datatype to_type, MPI_Comm comm, MPI_Request* request) {
  return call(__func__, comm, PMPI_Iallgather, from, from_count, from_type, to, to_count, to_type,
              comm, request);
}

int MPI_Iallgatherv(const void* from, int from_count, MPI_Datatype from_type, void* to,
                    const int* counts, const int* offsets, MPI_Datatype to_type, MPI_Comm comm,
                    MPI_Request* request) {
  return call(__func__, comm, PMPI_Iallgatherv, from, from_count, from_type, to, counts, offsets,
              to_type, comm, request);
}

int MPI_Iallreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm comm, MPI_Request* request) {
  return call(__func__, comm, PMPI_Iallreduce, from, to, count, type, operation, comm, request);
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  return call(__func__, comm, PMPI_Ibarrier, comm, request);
}

int MPI_Isend(const void* from, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return call(__func__, comm, PMPI_Isend, from, count, type, rank, tag, comm, request);
}

int MPI_Irecv(void* to, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return call(__func__, comm, PMPI_Irecv, to, count, type, rank, tag, comm, request);
}

int MPI_Improbe(int rank, int tag, MPI_Comm comm, int* found, MPI_Message* message,
                MPI_Status* status) {
  return call(__func__, comm, PMPI_Improbe, rank, tag, comm, found, message, status);
}

int MPI_Imrecv(void* to, int count, MPI_Datatype type, MPI_Message* message, MPI_Request* request) {
  return call(__func__, last_comm, PMPI_Imrecv, to, count, type, message, request);
}

int MPI_Test(MPI_Request* request, int* done, MPI_Status* status) {
  return call(__func__, last_comm, PMPI_Test, request, done, status);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
