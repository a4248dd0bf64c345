#pragma once

#include <memory>
#include <vector>

#include "device/ranks/communicator.hpp"
#include "runtime/core/settings.hpp"
#include "scheduler/ranks/cluster.hpp"

namespace spillway::runtime {

/// What must be the same on every rank.
struct Terms {
  device::DeviceKind kind{};
  Transport transport{};
  bool fusion = true;
  std::uint64_t asked_block_bytes = 0;  ///< 0 if it was left unset.
  std::string variables{};              ///< As `arithmetic_variables` gives them.

  [[nodiscard]] device::Message pack() const;
  [[nodiscard]] static Terms unpack(std::span<const std::byte> message);
  /// These are rank 0's. @throws ArgumentError, naming what differs.
  void require_same(const Terms& other, std::size_t rank) const;
};

/// What the ranks of a new runtime settle among themselves. A rank that fails on the way calls
/// `fail` in place of its next step, so the others throw instead of waiting.
class Startup {
 public:
  /// `ranks` is null for a runtime within one process.
  Startup(std::unique_ptr<device::Communicator> ranks, bool spans_launch)
      : ranks_(std::move(ranks)), spans_launch_(spans_launch) {}
  /// As one of ranks that do not exist.
  [[nodiscard]] static Startup posing(int rank, int ranks);

  /// This rank's share of the GPUs that the options name.
  [[nodiscard]] std::vector<int> choose_gpus(const Options& options);
  /// This rank's settings, with the block size and the transport that suit every rank. It starts
  /// that transport.
  [[nodiscard]] Settings choose_settings(const Options& options, device::ContextPool& pool);
  /// The copier that the settings point to, if any.
  [[nodiscard]] std::unique_ptr<device::PeerCopier> take_copier() { return std::move(copier_); }
  /// Null within one process.
  [[nodiscard]] std::unique_ptr<scheduler::Cluster> join(scheduler::Scheduler& scheduler,
                                                         device::ContextPool& pool,
                                                         const Settings& settings);

  void fail(const std::exception_ptr& error);

 private:
  device::Messages gather(const device::Message& mine, const std::exception_ptr& error = nullptr);
  void agree(const Terms& mine);
  [[nodiscard]] Transport choose_transport(const Options& options, device::DeviceKind kind) const;

  std::shared_ptr<device::Communicator> ranks_;
  std::unique_ptr<device::Link> link_;  ///< NCCL's, until `join`.
  std::unique_ptr<device::PeerCopier> copier_;
  bool spans_launch_;
  bool is_posing_ = false;
  bool failed_ = false;
  Neighbours neighbours_;
  bool nccl_sees_shared_gpu_ = false;
  std::vector<std::size_t> lent_bytes_, devices_;
};

}  // namespace spillway::runtime
