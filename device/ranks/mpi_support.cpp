#include "device/ranks/mpi_support.hpp"

#include <utility>

#include "device/ranks/backoff.hpp"

namespace spillway::device {

void await(std::span<MPI_Request> requests) {
  Backoff backoff;
  for (MPI_Request& request : requests) {
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) backoff.pause();
    backoff = {};
  }
}

OwnedComm::OwnedComm(MPI_Comm parent) {
  MPI_Comm_dup(parent, &comm_);
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
}

void OwnedComm::release() {
  if (comm_ != MPI_COMM_NULL && !mpi_has_finalized()) MPI_Comm_free(&comm_);
}

// MPI deletes the attributes of MPI_COMM_SELF before it does anything else to finalise.
FinalizeHook::FinalizeHook(std::function<void()> callback) : callback_(std::move(callback)) {
  const auto on_delete = [](MPI_Comm, int, void* hook, void*) {
    const auto run = std::exchange(static_cast<FinalizeHook*>(hook)->callback_, nullptr);
    if (run) run();
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key_, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key_, this);
}

FinalizeHook::~FinalizeHook() {
  if (!std::exchange(callback_, nullptr)) return;
  MPI_Comm_delete_attr(MPI_COMM_SELF, key_);
  MPI_Comm_free_keyval(&key_);
}

bool mpi_has_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

}  // namespace spillway::device
