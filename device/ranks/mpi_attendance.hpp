#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "device/ranks/mpi_support.hpp"

namespace spillway::device {

/// Waits for a communicator's collectives, and finds out who is missing from one that takes long.
///
/// MPI does not tell, and a rank that is stuck cannot be asked. So ranks that have waited half a
/// minute tell all others that they are there, and the silent ones are missing. Shorter waits send
/// nothing. Every rank must await the same collectives through this, from one thread at a time.
class Attendance {
 public:
  explicit Attendance(MPI_Comm comm);

  /// `where` is as for `LongWait`.
  void await(MPI_Request collective, std::string_view where);
  /// Collective. Receives the notices that are left, so that the communicator can be freed.
  void close();

 private:
  void announce();
  void take_notices();
  [[nodiscard]] std::vector<int> missing() const;

  MPI_Comm comm_;
  int rank_ = 0;
  std::uint64_t collectives_ = 0;
  std::vector<std::uint64_t> seen_at_;  ///< By rank: the last collective that it has announced.
  std::deque<std::uint64_t> announced_;
  std::vector<MPI_Request> sends_;
  std::uint64_t taken_ = 0;
};

}  // namespace spillway::device
