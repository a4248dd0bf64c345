#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "device/ranks/communicator.hpp"
#include "device/ranks/mpi_support.hpp"

namespace spillway::device {

/// Traffic that no plan foresees: one rank calls, and a thread on the other answers. The members
/// are those of `Communicator`.
class MpiCalls {
 public:
  explicit MpiCalls(MPI_Comm parent) : comm_(parent) { MPI_Comm_rank(comm_.get(), &rank_); }

  void serve(Communicator::Handler handler);
  [[nodiscard]] std::unique_ptr<Conversation> call(int rank, const Message& request);
  void close();

 private:
  class Line;

  OwnedComm comm_;
  int rank_ = 0;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::set<int> open_lines_;  ///< Of this rank's own calls.
  int answers_ = 0;           ///< To other ranks' calls, under way.
  bool closing_ = false;
  std::jthread thread_;
};

}  // namespace spillway::device
