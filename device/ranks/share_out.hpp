#pragma once

#include <string>
#include <vector>

namespace spillway::device {

/// Where a rank runs, and the GPUs that it may use there.
struct Seat {
  std::string host;
  std::vector<std::string> gpus;  ///< Their unique names.

  bool operator==(const Seat&) const = default;
};

/// The places in `seats[rank].gpus` of the GPUs that a rank takes. Ranks with the same seat divide
/// its GPUs into runs, or share each among neighbours if there are too few. A launcher that shows
/// each rank other GPUs has chosen already.
std::vector<std::size_t> share_out(const std::vector<Seat>& seats, std::size_t rank);

/// Whether two of the GPUs that the ranks take are one to NCCL, which it refuses. It tells them
/// apart by its own names for hosts and by bus ids, which `as_nccl_sees` has in place of `seats`'.
bool nccl_sees_a_gpu_twice(const std::vector<Seat>& seats, const std::vector<Seat>& as_nccl_sees);

/// Whether NCCL may give two GPUs buffers of their own on the devices, as it does within a host or
/// an NVLink domain. The GPUs are numbered across the job, in the order of their ranks.
constexpr bool may_be_nccl_neighbours(int one, int other, bool on_one_host) {
  constexpr int largest_nvlink_domain = 72;
  return on_one_host || (one > other ? one - other : other - one) < largest_nvlink_domain;
}

}  // namespace spillway::device
