#pragma once

#include <deque>
#include <map>
#include <memory>

#include "device/ranks/link.hpp"
#include "scheduler/ranks/rounds.hpp"
#include "scheduler/ranks/router.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {

/// Carries out stages: queues their tasks, and moves their blocks on the sequencer's thread.
///
/// A rank joins a round with its blocks finished and its buffers reserved, or with the reasons why
/// not. Only then do bytes move, so no stream ever waits for another rank, and a failure reaches
/// just the values that needed the block.
class Exchange {
 public:
  Exchange(Scheduler& scheduler, Rounds& rounds, int rank, std::unique_ptr<device::Link> link,
           RankTraffic& traffic);

  /// Waits only if the scheduler's window is full.
  void submit(std::vector<Stage> stages);

  /// On the sequencer's thread, after the last round.
  void close() { link_.reset(); }

  // As for `Partners`.
  [[nodiscard]] Partners::Motion motion() const;
  void give_up();

 private:
  using Lock = Memory::Lock;

  /// This rank's end of a transfer.
  struct End {
    BlockPtr block;  ///< The original to send, or the replica to fill.
    int peer;
    std::uint32_t number;
    bool incoming, repeat;
    device::Crossing crossing{};
  };
  struct Round {
    Rounds::Ticket ticket;
    std::uint64_t generation;
    std::size_t weight;
    bool has_repeats, has_others;
    std::vector<End> ends;
  };
  /// The memory of a round on one device.
  struct Share {
    Task task;
    std::vector<End*> sends, receives;
    std::optional<Claim> claim;
  };
  using Shares = std::map<TierId, Share>;

  void queue_round(const Stage& stage, std::vector<BlockPtr>& discards);
  [[nodiscard]] bool can_start(const Round& round) const;
  void run_next_round();
  [[nodiscard]] bool agree_on_wants(Round& round);
  void move_blocks(Round& round);
  void reserve(Lock& lock, Shares& shares);
  void agree_on_readiness(Round& round);
  void cross(Round& round);

  Scheduler* scheduler_;
  Memory* memory_;
  Rounds* rounds_;
  int rank_;
  std::unique_ptr<device::Link> link_;
  RankTraffic* traffic_;
  // Under the memory's lock.
  std::deque<Round> queue_;
  bool running_ = false;
  bool starved_ = false;
  bool last_try_ = false;
};

}  // namespace spillway::scheduler
