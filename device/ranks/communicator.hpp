// The way to other processes. A build without MPI defines the free functions too.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/ranks/message.hpp"

namespace spillway::device {

/// Host memory to send to a rank or to fill from one: rows that may lie apart. The two sides must
/// agree on `rows` and `row_bytes`.
struct Parcel {
  int rank = 0;
  std::byte* data = nullptr;
  std::size_t row_bytes = 0;
  std::size_t rows = 1;
  std::size_t stride_bytes = 0;
};

/// A private line between a caller and the rank that serves it. Each call waits until it is done.
class Conversation {
 public:
  Conversation() = default;
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  virtual ~Conversation() = default;

  /// At most 1 GiB.
  virtual void send(std::span<const std::byte> bytes) = 0;
  [[nodiscard]] virtual Message receive() = 0;
  virtual void receive_into(std::span<std::byte> bytes) = 0;
};

/// A group of ranks. Waits poll, so they use little of a core, and long ones are reported. MPI
/// cannot recover from a failure of its own, so one ends the job.
class Communicator {
 public:
  using Handler = std::function<void(const Message& request, std::shared_ptr<Conversation>)>;

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  [[nodiscard]] virtual std::string host_name() const = 0;

  /// Every rank's message, in rank order. All ranks make this call and the next two in one order.
  /// `where` is as for `LongWait`.
  /// @throws ArgumentError, on every rank, if they come to 2 GiB.
  [[nodiscard]] virtual Messages all_gather(std::span<const std::byte> mine,
                                            std::string_view where) = 0;
  /// Fills `bytes`, of at most 1 GiB, on all ranks: from `root`, or else each rank's equal share of
  /// them from that rank.
  virtual void share(std::span<std::byte> bytes, std::optional<int> root) = 0;
  /// Parcels of any size. Those between two ranks are matched in order.
  virtual void exchange(std::span<const Parcel> sends, std::span<const Parcel> receives) = 0;

  /// Starts the thread that answers `call`. `handler` runs on it, and must not throw.
  virtual void serve(Handler handler) = 0;
  /// From any thread, at any time. @throws RemoteError once `close` has begun.
  [[nodiscard]] virtual std::unique_ptr<Conversation> call(int rank, const Message& request) = 0;

  /// `callback` runs if the program finalises MPI first, and must lead to `close`. It replaces
  /// any earlier one, and may be empty.
  virtual void before_finalize(std::function<void()> callback) = 0;
  /// Collective. Serves until every rank's calls have ended, and then lets go of MPI.
  virtual void close() = 0;
  /// For a failure that would leave other ranks waiting for ever.
  [[noreturn]] virtual void abort_job(std::string_view reason) = 0;
};

/// All of a launcher's ranks; MPI starts on the first call. Null if there is no launcher, if it has
/// one rank, if the application has started MPI itself, or in a rank's forked child.
/// @throws RemoteError if a rank has exited instead, ArgumentError in a build without MPI.
std::unique_ptr<Communicator> join_launched_ranks();

/// The ranks of the `MPI_Comm` that `communicator` points to. Null if there is only one.
/// @throws ArgumentError if MPI is not running with `MPI_THREAD_MULTIPLE`.
std::unique_ptr<Communicator> join_ranks_of(const void* communicator);

/// Runs the callbacks of `before_finalize`, just ahead of `MPI_Finalize`. That would run them too,
/// but MPICH has stopped locking by then, while the threads that they end are still calling it.
void run_finalize_hooks();

}  // namespace spillway::device
