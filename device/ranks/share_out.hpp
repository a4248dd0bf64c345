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

}  // namespace spillway::device
