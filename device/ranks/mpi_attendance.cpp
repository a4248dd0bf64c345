#include "device/ranks/mpi_attendance.hpp"

#include <algorithm>

#include "device/ranks/backoff.hpp"
#include "device/ranks/long_wait.hpp"

namespace spillway::device {
namespace {

/// Parcels have the tag 0.
constexpr int notice_tag = 1;

}  // namespace

Attendance::Attendance(MPI_Comm comm) : comm_(comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  MPI_Comm_rank(comm, &rank_);
  seen_at_.resize(size);
}

void Attendance::await(MPI_Request collective, std::string_view where) {
  ++collectives_;
  LongWait wait(rank_, where);
  for (const Backoff backoff; !is_complete(collective); backoff.pause()) {
    const double waited = wait.share_of_patience();
    if (waited < 0.01) continue;
    take_notices();
    // A rank that comes late answers at once, since the others are about to report.
    const bool is_asked = std::ranges::max(seen_at_) >= collectives_;
    if (seen_at_[rank_] < collectives_ && (waited >= 0.5 || is_asked)) announce();
    if (!wait.is_due()) continue;
    if (const std::vector<int> ranks = missing(); !ranks.empty()) wait.report(ranks);
  }
}

void Attendance::announce() {
  seen_at_[rank_] = collectives_;
  const std::uint64_t& notice = announced_.emplace_back(collectives_);
  for (int rank = 0; rank < std::ssize(seen_at_); ++rank) {
    if (rank == rank_) continue;
    MPI_Isend(&notice, 1, MPI_UINT64_T, rank, notice_tag, comm_, &sends_.emplace_back());
  }
}

void Attendance::take_notices() {
  for (;; ++taken_) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, notice_tag, comm_, &found, &status);
    if (found == 0) return;
    MPI_Recv(&seen_at_[status.MPI_SOURCE], 1, MPI_UINT64_T, status.MPI_SOURCE, notice_tag, comm_,
             MPI_STATUS_IGNORE);
  }
}

std::vector<int> Attendance::missing() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(seen_at_); ++rank) {
    if (seen_at_[rank] < collectives_) ranks.push_back(rank);
  }
  return ranks;
}

void Attendance::close() {
  std::uint64_t total = announced_.size();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, &total, 1, MPI_UINT64_T, MPI_SUM, comm_, &request);
  device::await(request);
  for (const Backoff backoff; taken_ < total - announced_.size(); backoff.pause()) take_notices();
  device::await(sends_);
}

}  // namespace spillway::device
