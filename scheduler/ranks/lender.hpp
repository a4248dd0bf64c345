#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "device/ranks/communicator.hpp"
#include "scheduler/counters.hpp"
#include "scheduler/ranks/requests.hpp"

namespace spillway::scheduler {

/// The RAM that this rank lends to others. Their blocks are opaque here, and are never passed on.
/// Only the thread that answers calls uses it.
class Lender {
 public:
  /// The key that refuses a loan.
  static constexpr std::uint64_t refused = 0;

  Lender(std::size_t budget_bytes, RankTraffic& traffic)
      : free_bytes_(budget_bytes), traffic_(&traffic) {}

  void answer(Request request, device::Unpacker& arguments, device::Conversation& line);

 private:
  struct Guest {
    std::unique_ptr<std::byte[]> data;  // NOLINT(*-c-arrays): a vector would clear it
    std::size_t size_bytes;
  };

  std::uint64_t admit(std::size_t size_bytes);

  std::size_t free_bytes_;
  RankTraffic* traffic_;
  std::uint64_t keys_ = refused;
  std::unordered_map<std::uint64_t, Guest> guests_;
};

}  // namespace spillway::scheduler
