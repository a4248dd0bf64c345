#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "device/ranks/communicator.hpp"
#include "device/worker.hpp"
#include "scheduler/counters.hpp"
#include "scheduler/memory/far_memory.hpp"

namespace spillway::scheduler {

/// Other ranks' memory, reached by calls to them.
class Borrower final : public FarMemory {
 public:
  /// `lenders` are the other ranks that lend any, in the order in which to ask them.
  Borrower(device::Communicator& ranks, std::vector<int> lenders, RankTraffic& traffic)
      : ranks_(&ranks), lenders_(std::move(lenders)), traffic_(&traffic) {}

  [[nodiscard]] bool has_lenders() const override { return !lenders_.empty(); }
  [[nodiscard]] bool may_lend(std::size_t size_bytes) override;
  [[nodiscard]] std::optional<FarCopy> borrow(std::size_t size_bytes) override;
  void write(const FarCopy& loan, std::size_t offset, std::span<const std::byte> bytes) override;
  void read(const FarCopy& copy, std::size_t offset, std::span<std::byte> bytes) override;
  void give_back(const FarCopy& loan) override;

 private:
  void send_returns();

  device::Communicator* ranks_;
  std::vector<int> lenders_;
  RankTraffic* traffic_;

  std::mutex mutex_;
  std::size_t next_lender_ = 0;
  std::map<int, std::vector<std::uint64_t>> returns_;  ///< Not yet sent, by lender.
  std::uint64_t return_count_ = 0;
  std::size_t refused_bytes_ = 0;  ///< By every lender; 0 if nothing has been.
  std::chrono::steady_clock::time_point refused_at_;

  std::mutex sending_returns_;
  device::Worker returner_{"spillway-return"};
};

}  // namespace spillway::scheduler
