#include "device/ranks/share_out.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <span>
#include <utility>

namespace spillway::device {

std::vector<std::size_t> share_out(const std::vector<Seat>& seats, std::size_t rank) {
  const Seat& seat = seats.at(rank);
  if (seat.gpus.empty()) return {};
  const std::size_t rivals = std::ranges::count(seats, seat);
  const std::size_t place = std::ranges::count(std::span(seats).first(rank), seat);
  const std::size_t first = place * seat.gpus.size() / rivals;
  const std::size_t end = (place + 1) * seat.gpus.size() / rivals;
  std::vector<std::size_t> taken(std::max<std::size_t>(end - first, 1));
  std::iota(taken.begin(), taken.end(), first);
  return taken;
}

bool nccl_sees_a_gpu_twice(const std::vector<Seat>& seats, const std::vector<Seat>& as_nccl_sees) {
  std::set<std::pair<std::string, std::string>> seen;
  for (std::size_t rank = 0; rank < seats.size(); ++rank) {
    const auto& [host, bus_ids] = as_nccl_sees.at(rank);
    for (const std::size_t place : share_out(seats, rank)) {
      if (!seen.emplace(host, bus_ids.at(place)).second) return true;
    }
  }
  return false;
}

}  // namespace spillway::device
