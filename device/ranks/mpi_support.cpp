#include "device/ranks/mpi_support.hpp"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "device/process_exit.hpp"
#include "device/ranks/backoff.hpp"
#include "device/ranks/communicator.hpp"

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

struct ArmedHooks {
  ProcessMark process;
  std::recursive_mutex mutex;  ///< MPI calls a hook back as it is detached.
  std::vector<FinalizeHook*> oldest_first;
};

ArmedHooks& armed_hooks() {
  static auto* const hooks = new ArmedHooks;  // Never destroyed: they run at exit.
  return *hooks;
}

}  // namespace

void abort_job(MPI_Comm comm, std::string_view reason) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  fmt::print(stderr, "spillway: rank {} ends the job: {}\n", rank, reason);
  // MPICH's launcher drops what it has not yet passed on when it hears of an abort.
  std::fflush(stdout);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  // MPICH leaves by `exit`, whose hooks would go on to meet the other ranks. It ends those only if
  // it is given the whole world.
  fail_at_once_on_exit();
  MPI_Abort(MPI_COMM_WORLD, 1);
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
    if (self.process_.inherited()) return MPI_SUCCESS;
    if (const auto run = self.disarm()) run();
    return MPI_SUCCESS;
  };
  {
    const std::lock_guard lock(armed_hooks().mutex);
    armed_hooks().oldest_first.push_back(this);
  }
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key_, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key_, this);
}

FinalizeHook::~FinalizeHook() {
  if (disarm()) detach_from_mpi();
}

void FinalizeHook::run_all() {
  ArmedHooks& hooks = armed_hooks();
  if (hooks.process.inherited()) return;
  for (;;) {
    std::unique_lock lock(hooks.mutex);
    if (hooks.oldest_first.empty()) return;
    FinalizeHook& newest = *hooks.oldest_first.back();
    const auto run = newest.disarm();
    newest.detach_from_mpi();
    lock.unlock();
    run();
  }
}

std::function<void()> FinalizeHook::disarm() {
  const std::lock_guard lock(armed_hooks().mutex);
  std::erase(armed_hooks().oldest_first, this);
  return std::exchange(callback_, nullptr);
}

void FinalizeHook::detach_from_mpi() {
  MPI_Comm_delete_attr(MPI_COMM_SELF, key_);
  MPI_Comm_free_keyval(&key_);
}

void run_finalize_hooks() { FinalizeHook::run_all(); }

bool mpi_has_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

}  // namespace spillway::device
