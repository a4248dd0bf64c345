#include "device/ranks/mpi_support.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "device/ranks/backoff.hpp"

namespace spillway::device {
namespace {

/// MPI's state is undefined after an error, and the other ranks would wait for this one.
// NOLINTNEXTLINE(readability-non-const-parameter): MPI chooses the signature
void on_error(MPI_Comm* comm, int* code, ...) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(*code, text.data(), &length);
  abort_job(*comm, fmt::format("MPI failed: {}", text.data()));
}

}  // namespace

void abort_job(MPI_Comm comm, std::string_view reason) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  fmt::print(stderr, "spillway: rank {} ends the job: {}\n", rank, reason);
  MPI_Abort(comm, 1);
  std::abort();
}

bool is_complete(MPI_Request& request) {
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

void await(std::span<MPI_Request> requests) {
  for (MPI_Request& request : requests) {
    for (const Backoff backoff; !is_complete(request);) backoff.pause();
  }
}

void await(MPI_Request request, int peer, LongWait& wait) {
  for (const Backoff backoff; !is_complete(request); backoff.pause()) wait.report_if_due(peer);
}

OwnedComm::OwnedComm(MPI_Comm parent) {
  // The program may have asked for errors on its communicator to be returned.
  if (int code = MPI_Comm_dup(parent, &comm_); code != MPI_SUCCESS) on_error(&parent, &code);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(comm_, handler);
  MPI_Errhandler_free(&handler);
}

void OwnedComm::release() {
  if (comm_ != MPI_COMM_NULL && !mpi_has_finalized()) MPI_Comm_free(&comm_);
}

// MPI deletes the attributes of MPI_COMM_SELF before it does anything else to finalise.
FinalizeHook::FinalizeHook(std::function<void()> callback) : callback_(std::move(callback)) {
  const auto on_delete = [](MPI_Comm, int, void* hook, void*) {
    FinalizeHook& self = *static_cast<FinalizeHook*>(hook);
    const auto run = std::exchange(self.callback_, nullptr);
    if (run && !self.process_.inherited()) run();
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
