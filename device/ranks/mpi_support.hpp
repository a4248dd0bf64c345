// Owners and waits for MPI's C interface.
#pragma once

#include <mpi.h>

#include <functional>
#include <span>
#include <string_view>

#include "device/fork.hpp"
#include "device/ranks/long_wait.hpp"

namespace spillway::device {

/// Prints the reason, and ends every rank.
[[noreturn]] void abort_job(MPI_Comm comm, std::string_view reason);

[[nodiscard]] bool is_complete(MPI_Request& request);

/// Polls until the requests are complete. A blocking wait would burn a core.
void await(std::span<MPI_Request> requests);
inline void await(MPI_Request request) { await({&request, 1}); }
/// The same for a message to or from `peer`, which may keep it waiting.
void await(MPI_Request request, int peer, LongWait& wait);

/// Our own copy of a communicator, on which an error ends the job. Making it is collective.
class OwnedComm {
 public:
  explicit OwnedComm(MPI_Comm parent);
  OwnedComm(const OwnedComm&) = delete;
  OwnedComm& operator=(const OwnedComm&) = delete;
  ~OwnedComm() { release(); }

  [[nodiscard]] MPI_Comm get() const { return comm_; }
  void release();

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
};

/// Calls a function at the start of `MPI_Finalize`, while MPI still works, unless it dies first.
/// The newest hook runs first, and none in a forked child.
class FinalizeHook {
 public:
  explicit FinalizeHook(std::function<void()> callback);
  FinalizeHook(const FinalizeHook&) = delete;
  FinalizeHook& operator=(const FinalizeHook&) = delete;
  ~FinalizeHook();

  /// Does now what `MPI_Finalize` would.
  static void run_all();

 private:
  /// Takes the callback, so that it runs only once.
  [[nodiscard]] std::function<void()> disarm();
  void detach_from_mpi();

  std::function<void()> callback_;
  ProcessMark process_;
  int key_ = MPI_KEYVAL_INVALID;
};

bool mpi_has_finalized();

}  // namespace spillway::device
